"""The tables of primitives that both engines read."""
