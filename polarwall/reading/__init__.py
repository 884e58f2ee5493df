"""Files to a Scan."""
