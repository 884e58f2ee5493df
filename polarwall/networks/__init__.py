"""The four networks, and the engines that run them."""
