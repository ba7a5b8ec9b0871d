"""Propagated values as they are stored, looked up and listed."""
