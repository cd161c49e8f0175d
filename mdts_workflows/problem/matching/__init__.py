"""From a relaxed structure, in any setting, back to a pattern."""
