"""Runs compiled code from Python: its memory, its arguments, its effects and its results."""
