"""Regression tests that dbt runs, for what a change or an incident touches."""
