"""The MONAI Bundle of the vessel tracer: its two networks, their training, and their licence."""
