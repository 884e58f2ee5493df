"""Necks that look like patients: built from anatomy, clear, and crowded."""
