"""The parts of the conductance objective: its settings, host, result and check."""
