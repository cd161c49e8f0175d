"""A campaign as its user states it."""
