"""Which results are better, and what a further one could gain. One file a goal."""
