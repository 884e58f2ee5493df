"""Candidate centres to one centreline a side."""
