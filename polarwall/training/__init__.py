"""Training the networks on simulation. Needs the torch extra."""
