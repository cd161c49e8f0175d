"""What the results say about any pattern, and how surely."""
