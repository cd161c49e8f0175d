"""The controller's step."""
