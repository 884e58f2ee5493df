"""A whole exam of one neck: every contrast, plaque with known components, and movement between the series."""
