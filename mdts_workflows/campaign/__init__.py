"""Keeps a search and a FireWorks queue in step."""
