"""Files that the commands fill in or copy."""
