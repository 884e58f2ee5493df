"""The types that every stage shares, and the plumbing beneath them. Nothing here imports another layer."""
