"""Estimates and verdicts from tables and arrays."""
