"""The tests, in folders that mirror the source. docs/internals/testing.md describes them."""
