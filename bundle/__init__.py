"""The MONAI Bundle: configs, weights and model card."""
