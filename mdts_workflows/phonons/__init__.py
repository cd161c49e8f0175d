"""Force constants, leads and transmission."""
