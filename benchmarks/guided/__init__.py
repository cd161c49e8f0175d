"""What each part of the guided strategy is worth."""
