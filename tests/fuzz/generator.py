"""Writes the program that a seed stands for.

Each program draws a few features, and uses only the forms that need no others. So it is small, and cheap to compile,
yet has several forms of the same few kinds to meet one another.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from random import Random
from typing import NamedTuple

from .cases import OPERATORS, Case, Sample
from .forms import ANY, CONSTANTS, FORMS, FROM_REAL, HELPERS, LINEAR_PROGRAMS, SQUASHED, TO_REAL, TYPE_FEATURES, Form

# The chance that a program draws each feature.
FEATURES = {
    "closures": 0.25, "unions": 0.12, "lists": 0.06, "trees": 0.02, "loops": 0.22, "recursion": 0.06,
    "arrays": 0.13, "matrices": 0.02, "algebra": 0.1, "forward": 0.2, "reverse": 0.2, "taylor": 0.007,
    "rules": 0.04, "checkpoints": 0.04, "implicit": 0.004, "effects": 0.12, "errors": 0.04, "singular": 0.07,
    "stop-gradient": 0.02, "mistakes": 0.03, "whole-numbers": 0.02, "records": 0.1,
}  # fmt: skip


class Theme(NamedTuple):
    """A program has at most one. It is a feature too, which `brings` some others and `bars` some."""

    chance: float
    brings: str = ""
    bars: str = ""


THEMES = {
    "edges": Theme(0.16, bars="algebra implicit errors mistakes"),
    "unguarded": Theme(0.1, bars="algebra implicit errors mistakes stop-gradient whole-numbers"),
    "miscounts": Theme(0.06, bars="mistakes"),
    "failures": Theme(0.015, brings="matrices"),
    "large": Theme(0.008, brings="arrays", bars="lists repeating recursion effects checkpoints taylor mistakes"),
    "growth": Theme(0.012, brings="arrays", bars="matrices effects errors mistakes"),
}
# The points of an unguarded program, and its constants.
EXACT = 0.0, 0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 1000.0, -1000.0
# How many forms a program has, and how often.
SIZES = {1: 20, 2: 48, 3: 21, 4: 6, 5: 2.5, 7: 1.5, 10: 0.7, 16: 0.25, 30: 0.05}
MOST_LEVELS = 3
# From this seed on, programs have more forms and more of the rare features, and take ten times as long.
FIRST_RICH_SEED = 1_000_000_000

_HOLE = re.compile(r"\{(\w)([>'~.*^!]*)([^}]*)\}")
_NAME = re.compile(r"@(\w+)")
_IRREGULAR = re.compile(r"#(?![ft(])")
_WORD = re.compile(r"[^\s()]+")
_MIXTURES = "(+ {} {})", "(- {} {})", "(* {} {})", "(* {} {})"


class Variable(NamedTuple):
    name: str
    type: str


class Scope(NamedTuple):
    variables: tuple[Variable, ...]
    features: frozenset[str]
    level: int = 1  # of derivatives
    sweeps: int = 0  # loops of n iterations


def generate(seed: int, always: Iterable[str] = (), never: Iterable[str] = (), size: int | None = None) -> Case:
    random = Random(seed)
    is_rich = seed >= FIRST_RICH_SEED
    drawn = {name for name, chance in FEATURES.items() if random.random() < chance + 0.1 * is_rich}
    chances = [theme.chance for theme in THEMES.values()]
    (name,) = random.choices([*THEMES, ""], [*chances, 1 - sum(chances)])
    theme = THEMES.get(name, Theme(0))
    drawn |= {*name.split(), *theme.brings.split()}
    if name in ("edges", "unguarded", "large") and random.random() < 0.4:
        drawn.add("matrices" if name == "large" else random.choice(("arrays", "arrays", "reverse", "forward")))
    features = drawn.union(always).difference(never, theme.bars.split())
    features |= {"arrays"} if "matrices" in features else set()
    # How often such an operator runs its function, and so the effects, is up to the engine.
    features |= set() if features & {"effects", "mistakes", "large"} else {"repeating"}
    # A rule may not read.
    features |= set() if "rules" in features else {"input"}
    size = size or random.choices(list(SIZES), list(SIZES.values()))[0] + 3 * is_rich
    operator = random.choices(list(OPERATORS), [each.weight + 10 * is_rich for each in OPERATORS.values()])[0]
    return _Writer(random).case(frozenset(features), size, "reverse" if name == "growth" else operator)


def _forms(type: str, features: frozenset[str], levels_left: int) -> tuple[list[Form], list[float]]:
    forms = [form for form, needed, levels in _needs(type) if needed <= features and levels <= levels_left]
    return forms, [form.weight for form in forms]


@cache
def _needs(type: str) -> list[tuple[Form, frozenset[str], int]]:
    """Each form of a type, with the features and the levels of derivative that it needs."""
    entries = []
    for form in FORMS:
        holes = _HOLE.findall(form.text)
        needed = form.features.union(TYPE_FEATURES[letter] for letter, _, _ in holes if letter in TYPE_FEATURES)
        entries.append((form, needed, max([marks.count("'") for _, marks, _ in holes], default=0)))
    return [entry for entry in entries if type in entry[0].types]


def _types(letters: str, features: frozenset[str]) -> list[str]:
    return [letter for letter in letters if letter not in TYPE_FEATURES or TYPE_FEATURES[letter] in features]


class _Writer:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.numbers = count(1)
        self.used: set[str] = set()
        self.levels, self.sweeps = 1, 0

    def case(self, features: frozenset[str], size: int, operator: str) -> Case:
        random = self.random
        inputs = [Variable("x", "r"), Variable("y", "r"), *[Variable(name, name) for name in _types("vm", features)]]
        result = "r" if operator == "reverse" else random.choice(_types("rrrrrrrrpvvvmltuee", features))
        scope = Scope(tuple(inputs), features)
        if "growth" in features:
            body = self.filled(random.choice(LINEAR_PROGRAMS), {}, scope, size - 1, ())
        else:
            body = self.expression(result, scope, size, [inputs[0], *inputs[2:][-1:]])
        self.used |= features & {"unguarded", "growth"}

        longest = (37, 37, 19, 5)[self.sweeps] if self.sweeps < 4 else 2
        sizes = [(random.randint(longest // 2, longest), random.randint(2, 5), random.randint(2, 4))]
        sizes += [(random.randint(1, min(longest, 9)), random.randint(1, 3), random.choice((0, 1, 1, 2, 3)))]
        if "large" in features and self.sweeps < 2:
            self.used.add("large")
            n, w = (
                ((4000, 40), (400, 16))[self.sweeps]
                if "matrices" in features
                else ((50_000, 1), (1500, 1))[self.sweeps]
            )
            sizes = [(n + random.randrange(64), w + random.randrange(8), 2)]
        else:
            self.used.discard("large")
        # The compiler may know a length, or see that it is an array's, or know nothing.
        known = random.choice(["", "", "(n (array-length v))", "(n (array-length v))", "n"] if inputs[2:] else [""])
        if known == "n" and "growth" in features:
            known = ""
        elif known == "n":
            length = random.choice(sizes)[0]
            known, sizes = f"(n {length})", [(length, *others) for _, *others in sizes]
        body = f"(let ({known}) {body})" if known else body

        names = " ".join(variable.name for variable in inputs)
        words = set(_WORD.findall(body))
        definitions = [text for name, text in HELPERS.items() if name in words]
        definitions.append(f"(define ((f n w count) {names}) {body})")
        samples = tuple(Sample(each, self.point(inputs, *each[:2]), self.point(inputs, *each[:2])) for each in sizes)
        labels = {*self.used - {"repeating"}, f"{operator} outermost", f"levels: {self.levels}"}
        return Case("\n".join(definitions), operator, samples, frozenset(labels))

    def point(self, inputs: Sequence[Variable], n: int, w: int) -> tuple[object, ...]:
        def reals(*shape: int) -> object:
            if shape:
                return [reals(*shape[1:]) for _ in range(shape[0])]
            return self.random.choice(EXACT) if "unguarded" in self.used else round(self.random.uniform(-1.2, 1.2), 6)

        return tuple(reals(*{"r": (), "v": (n,), "m": (n, w)}[variable.type]) for variable in inputs)

    def expression(self, type: str, scope: Scope, size: int, owed: Sequence[Variable]) -> str:
        """Text that uses `size` forms, and each of the variables that are `owed` a use."""
        if size <= 0:
            return self.leaf(type, scope, owed)
        (form,) = self.random.choices(*_forms(type, scope.features, MOST_LEVELS - scope.level))
        self.used |= form.features
        other = self.random.choice(_types(form.others, scope.features))
        return self.filled(form.text, {"T": type, "A": other}, scope, size - 1, owed)

    def filled(self, text: str, types: dict[str, str], scope: Scope, size: int, owed: Sequence[Variable]) -> str:
        random = self.random
        names: dict[str, Variable] = {}
        for name in dict.fromkeys(_NAME.findall(text)):
            type = types.get(name[0], name[0])
            names[name] = Variable(f"{name[1:] if type == '_' else type}{next(self.numbers)}", type)

        holes = _HOLE.findall(text)
        # Most of the size goes where names are bound: the body of a loop, or a function that is differentiated.
        weights = [
            0.001 if "." in marks else 0.15 if letter in "cij" else 0.5 if letter == "b" else 4 if bound else 1
            for letter, marks, bound in holes
        ]
        sizes = random.choices(range(len(holes)), weights, k=size) if holes else []
        weights = [0 if "^" in m else 0.02 if letter in "bcij" else 1 for letter, m, _ in holes]
        debtors = random.choices(range(len(holes)), weights, k=len(owed)) if any(weights) else []
        parts = []
        for index, (letter, marks, bound) in enumerate(holes):
            variables = [names[name] for name in _NAME.findall(bound)]
            passed = [variable for variable, debtor in zip(owed, debtors, strict=False) if debtor == index]
            passed += [variable for variable in variables if random.random() < 0.9]
            inner = self.inside(scope, marks, variables)
            parts.append(self.hole(types.get(letter, letter), marks, inner, sizes.count(index), passed))

        text = _IRREGULAR.sub(lambda _: f"{0.0371937 + random.randrange(8) * 0.0713:.7f}", text)
        text = _HOLE.sub(lambda _: parts.pop(0), text)
        return " ".join(_NAME.sub(lambda match: names[match[1]].name, text).split())

    def inside(self, scope: Scope, marks: str, variables: Sequence[Variable]) -> Scope:
        if "^" in marks:
            scope = scope._replace(variables=(), features=scope.features & {"forward", "closed"} | {"closed"})
        if "!" in marks:
            reals = tuple(variable for variable in scope.variables if variable.type != "v")
            scope = scope._replace(variables=reals, features=scope.features - {"arrays"})
        level, sweeps = scope.level + marks.count("'"), scope.sweeps + marks.count("*")
        self.levels, self.sweeps = max(self.levels, level), max(self.sweeps, sweeps)
        return Scope((*scope.variables, *variables), scope.features, level, sweeps)

    def hole(self, type: str, marks: str, scope: Scope, size: int, owed: Sequence[Variable]) -> str:
        if "mistakes" in scope.features and self.random.random() < 0.15:
            self.used |= {"mistakes", "errors"}
            right, wrong = self.leaf(type, scope, ()), self.random.choice(_types(ANY, scope.features))
            return f"(if {self.leaf('b', scope, ())} {self.expression(wrong, scope, size, owed)} {right})"
        if type in TYPE_FEATURES:
            self.used.add(TYPE_FEATURES[type])
        text = self.expression(type, scope, size + (">" in marks), owed)
        if ">" in marks:
            return self.around(TO_REAL[type], text, scope)
        return self.around(SQUASHED[type], text, scope) if "~" in marks and type in SQUASHED else text

    def around(self, templates: Sequence[str], value: str, scope: Scope) -> str:
        return self.filled(self.random.choice(templates), {}, scope, 0, ()).replace("$", value)

    def leaf(self, type: str, scope: Scope, owed: Sequence[Variable]) -> str:
        random = self.random
        alike = [variable for variable in owed if variable.type == type]
        if len(alike) == len(owed) == 1 or (alike and type in "ijc"):
            return alike[-1].name
        if alike and type in "vkm":
            others = [variable for variable in owed if variable is not alike[-1]]
            return random.choice(_MIXTURES).format(alike[-1].name, self.leaf(type, scope, others))
        if owed:
            real, *reals = [self.around(TO_REAL[variable.type], variable.name, scope) for variable in owed]
            for another in reals:
                real = random.choice(_MIXTURES).format(real, another)
            return self.around(FROM_REAL[type], real, scope)

        names = [variable.name for variable in scope.variables if variable.type == type]
        if names and random.random() < (0.4 if type == "c" else 0.85):
            # The greater of two draws favours what was bound last, yet reaches the outer variables too.
            return names[max(random.randrange(len(names)), random.randrange(len(names)))]
        if type == "r" and "unguarded" in scope.features:
            return f"{random.choice(EXACT):g}"
        if type == "r":
            return random.choice([f"{random.randrange(2, 14) / 10 * random.choice((1, -1))}"] * 8 + ["0", "1"])
        if type == "c" and "closed" in scope.features:
            return "(real 2)"
        if type in CONSTANTS:
            return self.around(CONSTANTS[type], "", scope)
        return self.around(FROM_REAL[type], self.leaf("r", scope, ()), scope)
