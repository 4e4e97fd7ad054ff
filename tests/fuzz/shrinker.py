"""Makes a failing program smaller, by putting a part of a form, or a variable or a constant, in its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from .cases import COST_GROWS, MISCOUNT_PASSED, Case, Verdict

_TOKEN = re.compile(r"""['#]?\(|\)|"[^"]*"|[^\s()]+""")
_SIMPLEST = "x", "0.7", "v", "m", "0"


def shrunk(case: Case, verdict: Verdict, judge: Callable[[Case], Verdict], most_tries: int = 1500) -> Case:
    """A program with the same kind of fault."""
    tried: set[str] = set()

    def still_fails(other: Case) -> bool:
        if len(tried) >= most_tries or repr(other) in tried:
            return False
        tried.add(repr(other))
        return _kind(judge(other)) == _kind(verdict)

    simpler = [case._replace(samples=(sample,)) for sample in reversed(case.samples)]
    case = next(filter(still_fails, simpler), case)
    for option in {"fuel": 0}, {"fast_math": False}, {"optimised": False}, {"short_axes": False}:
        case = next(filter(still_fails, [case._replace(**option)]), case)
    # These verdicts rest on how the program was written: that a call is miscounted, or that its work is linear.
    if verdict.outcome in (MISCOUNT_PASSED, COST_GROWS):
        return case
    place, before = 0, ""
    while place or case.definitions != before:
        before = before if place else case.definitions
        text, forms = case.definitions, _forms(case.definitions)
        candidates = (case._replace(definitions=each) for each in _replacements(text, forms, place))
        smaller = next(filter(still_fails, candidates), None)
        case = smaller or case
        place = (place + (not smaller)) % len(_forms(case.definitions))
    return case._replace(definitions=case.definitions.strip())


def _kind(verdict: Verdict) -> tuple[str, str]:
    """The first line of an error tells it from those that a careless replacement would cause."""
    return verdict.outcome, re.sub(r"[-+\d.()]+", "", verdict.detail.partition("\n")[0].partition(":")[0])


def _forms(text: str) -> list[tuple[int, int]]:
    """Where each list starts and ends, outermost first."""
    starts, forms = [], []
    for token in _TOKEN.finditer(text):
        if token[0].endswith("("):
            starts.append(token.start())
        elif token[0] == ")":
            forms.append((starts.pop(), token.end()))
    return sorted(forms)


def _replacements(text: str, forms: list[tuple[int, int]], place: int) -> Iterator[str]:
    start, end = forms[place]
    if start == 0 or text[start - 1] == "\n":
        name = re.findall(r"[^\s()]+", text[start:end])[1]
        options = [] if name == "f" or name in _TOKEN.findall(text[:start] + text[end:]) else [""]
    elif re.search(r"\((lambda|define|let\*?|letrec|let \S+) \(?$", text[:start]):
        options = []
    else:
        inner = [text[low:high] for low, high in forms if start < low and high < end]
        names = re.findall(r"\b[a-z]\d+\b", text[start:end])
        options = [*_SIMPLEST, *list(dict.fromkeys(names))[:3], *sorted(inner, key=len, reverse=True)[:6]]
    return (text[:start] + option + text[end:] for option in options)
