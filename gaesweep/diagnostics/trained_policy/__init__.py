"""Estimated bias and variance for a trained policy."""
