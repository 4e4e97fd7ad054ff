"""`vlad build`: compiled code, tables that describe it, and a host in C, linked into an executable or a library."""
