"""Calculators that run in Python."""
