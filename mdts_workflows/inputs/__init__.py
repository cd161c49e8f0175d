"""What users hand over: settings, files and functions."""
