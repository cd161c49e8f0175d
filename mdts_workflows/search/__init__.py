"""Which pattern to compute next."""
