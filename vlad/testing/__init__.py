"""Test files: forms with `===>` expectations, as `vlad test` checks them."""
