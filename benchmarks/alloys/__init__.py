"""Realistic ground states in one cell: relaxed alloys, beside a cluster-expansion loop."""
