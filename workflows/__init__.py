"""Campaign files that run as they are."""
