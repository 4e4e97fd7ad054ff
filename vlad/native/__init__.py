"""IR to machine code, and the run-time support that the code needs."""
