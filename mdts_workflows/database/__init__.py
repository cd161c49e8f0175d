"""Reaching MongoDB: the user's own, or a private local one."""
