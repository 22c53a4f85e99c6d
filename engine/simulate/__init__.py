"""Reads and cohorts with known truth."""
