"""`gaesweep import`: runs that other tools trained, read from their logs without unpickling."""
