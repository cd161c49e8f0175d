"""Running an objective in a process of its own."""
