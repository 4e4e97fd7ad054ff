"""Automatic differentiation, from IR to IR: forward, reverse and Taylor mode."""
