"""Queries, export and the report."""
