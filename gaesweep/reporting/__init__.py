"""Figures, tables and the page: they draw estimates and compute none."""
