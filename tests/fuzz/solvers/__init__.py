"""The solvers' fuzzer: problems with known answers, in random units and offsets. It looks for a wrong number."""
