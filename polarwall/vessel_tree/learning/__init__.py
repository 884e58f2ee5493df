"""The tracing networks, and how they learn. Tracing itself imports nothing from here."""
