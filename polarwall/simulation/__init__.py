"""Random necks with exact truth, and a scanner to image them."""
