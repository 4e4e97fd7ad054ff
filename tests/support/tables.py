"""Writes the text of a table in another way."""


def each_cell(change, text, separator=","):
    return "".join(separator.join(map(change, line.split(separator))) + "\n" for line in text.splitlines())
