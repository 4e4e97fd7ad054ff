"""Loads a program, chooses the engine for each expression, and reports errors."""
