"""A Scan to candidate lumen centres."""
