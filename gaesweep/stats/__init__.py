"""Statistics on arrays of scores."""
