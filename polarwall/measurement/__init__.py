"""Contours to areas, thicknesses and summaries."""
