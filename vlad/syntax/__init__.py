"""Source text to the core language: reader, expander, closure conversion. `toplevel` is the way in."""
