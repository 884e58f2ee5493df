"""An Analysis to files."""
