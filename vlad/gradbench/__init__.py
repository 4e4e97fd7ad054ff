"""vlad as a tool of GradBench, the public benchmark suite for automatic differentiation."""
