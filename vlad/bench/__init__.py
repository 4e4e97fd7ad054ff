"""`vlad bench`: checks a program's answer, then times it beside its peers, each in a process of its own."""
