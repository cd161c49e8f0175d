"""From a file, a `Structure` or `Atoms` to a crystal."""
