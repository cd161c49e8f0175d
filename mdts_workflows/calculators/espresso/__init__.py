"""Quantum ESPRESSO's pw.x."""
