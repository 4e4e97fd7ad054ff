"""Optimisations from IR to IR. `vlad.compiler.pipeline` gives their order."""
