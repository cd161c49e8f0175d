"""Batch queues: launcher files, their checks, and asking the scheduler."""
