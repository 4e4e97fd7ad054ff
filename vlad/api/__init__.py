"""The Python API. Its public names are those of `vlad.__all__`, and docs/python.md describes them."""
