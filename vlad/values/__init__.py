"""Run-time values, and what both engines, the API and `vlad build` do with them."""
