"""Accuracy and speed of the conductance objective."""
