"""Scans with someone's contours on them, in the formats that readers save. docs/labels.md describes each."""
