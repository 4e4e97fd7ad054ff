"""The differential fuzzer, and the fuzzer of the reader. `python -m tests.fuzz --help` lists the commands."""
