"""Building, validating and fingerprinting environments."""
