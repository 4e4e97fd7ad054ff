"""Flow analysis: runs a program on the shapes of its values, and emits IR for what only run time knows."""
