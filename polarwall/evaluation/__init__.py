"""Scoring an analysis against truth."""
