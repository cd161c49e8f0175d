"""Results that the user already has: tables of labels, and structures with their energies."""

from mdts_workflows.search.known.read import read_known

__all__ = ["read_known"]
