"""Compiled step functions for environments, and how to find the one for an environment."""
