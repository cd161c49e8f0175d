"""What is computed for a structure."""
