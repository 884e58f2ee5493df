"""Scoring an analysis against labels, or against a simulated study's truth."""
