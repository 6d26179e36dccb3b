"""Hydra presets, installed as `gaesweep.conf`."""
