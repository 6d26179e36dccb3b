"""Everything that needs a live environment or policy."""
