"""Exact bias and variance on tabular tasks."""
