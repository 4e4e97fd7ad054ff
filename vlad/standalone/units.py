"""Compiles the units of a build: its top-level forms, or its exported calls. They share one set of tags and one pool.

A built program cannot compile again when it deoptimises (see `ir.assumptions`). So a unit has up to three versions: one
that makes every assumption, one whose derivatives are careful, and one that makes no assumption.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from vlad.compiler.pipeline import Compiler, Lowered, Tables
from vlad.driver.advice import ADVISED, Adviser, Blame
from vlad.flow.call_pattern import Application
from vlad.flow.kinds import Family, Kinds
from vlad.flow.places import Refusal
from vlad.flow.shapes import Shape
from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.assumptions import FINITE_DERIVATIVES, NOTHING_FAILS
from vlad.ir.heap_layout import Pool
from vlad.ir.target import Target
from vlad.ir.traversal import reachable, walk
from vlad.native.abi import ENTRY
from vlad.native.host.executable import Effect, Executable
from vlad.recursion import UNLIMITED, with_limit
from vlad.standalone.snapshots import Snapshots
from vlad.syntax.core import Expr
from vlad.syntax.source import Span
from vlad.values import messages
from vlad.values.arguments import parameters_of
from vlad.values.environment import Environment

# In characters. The JIT barely optimises code outside loops, as it runs once. A library's may run very often.
_LONGEST_WORTH_OPTIMISING = 400_000


class Version(NamedTuple):
    """One compilation. `result` is None if it never gives a value. For `homes` and `flag`, see `runtime_defines`.

    `advice` follows the message of an `ADVISED` failure at that place. It needs Python, so it is found when building.
    """

    entry: str
    executable: Executable
    result: Shape | None
    advice: dict[Span, str]
    blames: dict[Span, Blame]
    homes: tuple[int, ...] = ()
    flag: int = 0


class Unit(NamedTuple):
    """`stuck` says why there is no version without assumptions, where one is needed."""

    span: Span
    versions: tuple[Version, ...]
    stuck: str = ""
    printed: bool = False


class _SharedPool(Pool):
    """Holds each array once, although every compilation that uses a data set adds it."""

    def __init__(self) -> None:
        super().__init__()
        self._arrays: dict[bytes, int] = {}

    def add_array(self, reals: bytes) -> int:
        if reals not in self._arrays:
            self._arrays[reals] = super().add_array(reals)
        return self._arrays[reals]


class Units:
    """`warnings` are about what may go wrong at run time."""

    def __init__(self, environment: Environment, target: Target, fast_math: bool, adviser: Adviser) -> None:
        self.target = target
        self.kinds, self.pool = Kinds(), _SharedPool()
        self.snapshots = Snapshots(self.pool)
        self.linked: list[Unit] = []
        self.warnings: dict[str, None] = {}
        self._adviser = adviser
        self._compiler = Compiler(environment, fast_math, target, tables=Tables(self.kinds, self.pool))
        self._count = 0

    def compile(self, expr: Expr | Application, span: Span, is_define: bool = False) -> Unit:
        """Raises `Refusal` for what cannot be compiled."""
        return with_limit(UNLIMITED, lambda: self._compile(expr, span, is_define))

    def _compile(self, expr: Expr | Application, span: Span, is_define: bool) -> Unit:
        lower = partial(self._compiler.lower, expr, is_define=is_define)
        try:
            lowered = lower()
        except Refusal as refusal:
            refusal.span = refusal.span or span
            raise
        first = self._version(lowered, span, expr)
        versions = [first]
        if Effect(Action.DEOPTIMISE, (FINITE_DERIVATIVES,)) in first.executable.effects:
            careful = lower(disabled=frozenset({FINITE_DERIVATIVES}))
            versions.append(self._version(careful, span, expr))
        if not versions[-1].executable.may_deoptimise:
            return Unit(span, tuple(versions))
        try:
            last = self._version(lower(disabled=frozenset({NOTHING_FAILS})), span, expr)
        except Refusal as refusal:
            refusal.span = refusal.span or span
            if first.result is None:
                raise
            cases = "an empty array, a stretched axis or an error in an array loop"
            why = f"{refusal.span}: {refusal.message}"
            self.warnings[f"{span}: this will stop if it meets {cases}, since at {why}"] = None
            return Unit(span, tuple(versions), f"this met {cases}, and was not built for that, since at {why}")
        # A backpropagator that is returned would deoptimise in some later unit, which could not start this one again.
        # So such a unit has only the version that makes no assumption.
        return Unit(span, (last,) if lowered.returned(Family.BACKPROPAGATOR) else (*versions, last))

    def _version(self, lowered: Lowered, span: Span, expr: Expr | Application) -> Version:
        exported = isinstance(expr, Application)
        self._count += 1
        # All versions are linked into one file, so each has symbols of its own.
        prefix = f"vlad_host_{self._count}_"
        advice: dict[Span, str] = {}
        hosts = [s for f in reachable(lowered.function) for s in walk(f.body.statements) if type(s) is ir.Host]
        # Writes come first, so that a file which is missing until one of them is refused for that reason.
        for host in sorted(hosts, key=lambda host: host.site.action is not Action.WRITE_CSV):
            place = host.trace[0] if host.trace else span
            if host.site.action is Action.TABLE:
                self.snapshots.take(host.site.arguments[0], len(host.outs) - 1, place)
            elif host.site.action is Action.FIELDS:
                self.snapshots.take_fields(host.site.arguments[0], host.site.arguments[1], place)
            elif host.site.action is Action.WRITE_CSV:
                self.snapshots.note_written(host.site.arguments[0], place)
            elif host.site.action is Action.FAIL and host.site.arguments[0] in ADVISED:
                kind, *fields = host.site.arguments
                advice[place] = advice.get(place) or self._adviser.about(kind, fields, place)
                if kind is messages.unbound:
                    self.warnings[f"{place}: {kind(*fields)}{advice[place]}"] = None
        longest = _LONGEST_WORTH_OPTIMISING if exported else 0
        executable = lowered.executable(prefix=prefix, optimise_up_to=longest)._replace(pool=b"")
        calls = {call for trace in executable.traces for call in trace}
        running = parameters_of(expr.procedure) if isinstance(expr, Application) else expr
        blames = dict(zip(calls, self._adviser.blames(calls, running), strict=True))
        return Version(prefix + ENTRY, executable, lowered.analysed.result, advice, blames)
