"""A centreline to lumen and outer contours."""
