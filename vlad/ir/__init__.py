"""The first-order IR: its nodes, printer and checker, both modes of AD, and its optimisations."""
