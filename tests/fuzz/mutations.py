"""Damages a few forms of the examples or the prelude, and gives them to the reader and the expander."""

from __future__ import annotations

import re
import traceback
from functools import cache
from pathlib import Path
from random import Random

from vlad.driver.loader import Loader, decode
from vlad.driver.report import render
from vlad.syntax.source import VladError

ROOT = Path(__file__).parents[2]
LOADED, LOCATED = "loaded", "a located error"

_NAME = "mutant.vlad"
_TOKEN = re.compile(rb"""\s+|[()\[\]']|"[^"]*"|[^\s()\[\]'"]+|.""", re.S)
_WORDS = """
    ( ) [ ] #( () '() . ' ` , ,@ " "" "\\ "\\x41;" "\\q" \\ ; #; #| |# | # #t #f #\\a #q ===> else => _ ...
    lambda λ define let let* letrec if cond case and or when unless begin quote list cons cons* include set!
    declare-arguments listed 0 -0 1/0 0/0 1/2 1e999 1e-999 1e +inf.0 -nan.0 #x1f #b2 #x #e1 1. .5 - +. ٣ ² “
"""
_ODD = [
    *[word.encode() for word in [*_WORDS.split(), "\ufeff", "\u2028", "\xa0", "9" * 5000, "#x" + "f" * 400]],
    *[b"\0", b"\r", b"\t", b"\n", b"\xff", b"\xc3", b"\xed\xa0\x80", b"1/" + b"7" * 5000, b"#(" * 70 + b")" * 70],
]


@cache
def _pieces() -> list[bytes]:
    """Each is one top-level form, with what follows it."""
    paths = sorted(
        path for folder in ("examples", "prelude", "tests/cases") for path in (ROOT / folder).rglob("*.vlad")
    )
    return [
        piece for path in paths for piece in re.split(rb"^(?=\()", path.read_bytes(), flags=re.M) if piece[:1] == b"("
    ]


def mutant(seed: int) -> bytes:
    random = Random(seed)
    text = b"".join(random.choices(_pieces(), k=random.randint(1, 2)))
    for _ in range(random.choice((1, 1, 1, 2, 3, 6))):
        text = random.choice((_in_bytes, _in_tokens, _in_forms, _in_forms))(text or b"()", random)
    return text


def _in_bytes(text: bytes, random: Random) -> bytes:
    start = random.randrange(len(text))
    end = start + random.choice((0, 1, 1, 2, 10, len(text)))
    return text[:start] + random.choice((b"", random.randbytes(1), random.choice(_ODD))) + text[end:]


def _in_tokens(text: bytes, random: Random) -> bytes:
    tokens = _TOKEN.findall(text)
    place = random.randrange(len(tokens))
    tokens[place : place + random.randrange(2)] = [b" ", random.choice(random.choice((_ODD, tokens))), b" "]
    return b"".join(tokens)


def _in_forms(text: bytes, random: Random) -> bytes:
    """The brackets stay balanced, so that the expander is reached."""
    starts, spans = [], [(0, len(text))]
    for token in _TOKEN.finditer(text):
        if token[0] == b"(":
            starts.append(token.start())
        elif token[0] == b")" and starts:
            spans.append((starts.pop(), token.end()))
        elif not token[0].isspace():
            spans.append(token.span())
    (start, end), (low, high) = random.choices(spans, k=2)
    form, other, odd = text[start:end], text[low:high], random.choice(_ODD)
    options = b"", other, odd, b"()", b"%b %b" % (form, form), b"(%b)" % form, b"(%b %b)" % (odd, form), b". " + form
    return text[:start] + random.choice(options) + text[end:]


def outcome(text: bytes) -> str:
    """`LOADED`, `LOCATED`, or else what is wrong."""
    try:
        try:
            Loader().load(decode(_NAME, text))
        except VladError as error:
            span, shown = error.span, render(error)
            is_inside = span and span.source.name == _NAME and 0 <= span.start <= span.end <= len(span.source.text)
            return LOCATED if is_inside and shown.startswith(f"{span}: error: ") else f"no place in the text: {shown}"
    except Exception:
        return traceback.format_exc(-3)
    return LOADED
