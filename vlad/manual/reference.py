"""The texts as one page of Markdown, which is docs/reference.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from vlad.manual.entries import entries

_OPENING = """\
<!-- Do not edit. After changing a help text: python -m vlad.manual > docs/reference.md -->
# Reference

Every form, primitive and library name, in the words that `,help NAME` prints in the [REPL](repl.md).
"""
_PARTS = {
    "form": ("Forms", "[The language](language.md) has the rules that they share."),
    "primitive": ("Primitives", "These are built into both engines."),
    "prelude": (
        "The prelude",
        "These are written in VLAD, in [prelude/](../prelude), and are always in scope. The [toolbox](toolbox.md) says "
        "more of custom derivatives, checkpoints, fixed points and series.",
    ),
    "library": (
        "Libraries",
        "Each needs its `include`, and has a page: [numerical](numerical.md), [operational](operational.md) and "
        "[linear-map](linear-map.md).",
    ),
}
_WRITTEN = re.compile(r"['#]?\(|#[tf]$|[-+]inf\.0$|'\w")
_ALSO_ENGLISH = {"a", "from", "name", "to", "value"}


def page() -> str:
    parts = {kind: list(group) for kind, group in groupby(entries().values(), attrgetter("kind"))}
    contents, body = [], []
    for kind, (title, note) in _PARTS.items():
        topics = {topic: list(group) for topic, group in groupby(parts[kind], attrgetter("topic"))}
        contents.append(f"- **{title}**: " + " · ".join(f"[{topic}](#{anchor(topic)})" for topic in topics))
        body += [f"## {title}", note]
        for topic, group in topics.items():
            body += [f"### {topic}", "\n".join(f"- {_marked_up(entry.text)}" for entry in group)]
    return "\n\n".join([_OPENING.rstrip(), "\n".join(contents), *body]) + "\n"


def anchor(heading: str) -> str:
    """What a link to the heading has after its `#`, on GitHub."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def phrases(text: str) -> Iterator[str]:
    """The words of a text, where all that is inside brackets counts as one."""
    phrase: list[str] = []
    for word in text.split():
        phrase.append(word)
        if (joined := " ".join(phrase)).count("(") <= joined.count(")"):
            yield joined
            phrase = []
    if phrase:
        yield " ".join(phrase)


def _marked_up(text: str) -> str:
    """Code is the usage and its parameters, each form or literal, and each name that cannot be plain English."""
    usage, *others = phrases(text)
    parameters = set(re.findall(r"[^ ()]+", usage)[1:]) - _ALSO_ENGLISH

    def marked(phrase: str) -> str:
        word = phrase.rstrip(".,:;")
        is_name = word in entries() and len(word) > 1 and not word.isalpha()
        if word and (phrase == usage or word in parameters or is_name or _WRITTEN.match(word)):
            return f"`{word}`{phrase[len(word) :]}"
        return re.sub(r"[*_<\[\\]", r"\\\g<0>", phrase)

    return " ".join(map(marked, [usage, *others]))
