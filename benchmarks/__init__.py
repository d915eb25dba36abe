"""Timings beside peers. Run `python -m benchmarks --help`."""
