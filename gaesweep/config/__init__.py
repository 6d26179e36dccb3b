"""From overrides and presets to validated runs."""
