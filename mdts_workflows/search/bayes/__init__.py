"""The papers' Bayesian optimisation, for one output in one cell."""
