"""The commands that take labelled scans."""
