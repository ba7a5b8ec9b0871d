"""Faults, tried on real processes: `python -m benchmarks.faults --help`."""
