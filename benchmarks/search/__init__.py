"""The strategies beside their peers. Run `python -m benchmarks.search --help`."""
