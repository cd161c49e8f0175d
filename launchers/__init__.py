"""The files that `mdts init` fills in for a cluster. Each is a Jinja template."""
