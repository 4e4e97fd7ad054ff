"""The REPL. A `session` takes entries from the `terminal` or from a `pipe`, and runs each as forms or a command."""
