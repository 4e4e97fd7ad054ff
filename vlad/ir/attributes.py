"""What is known or decided about a function of the IR, besides its code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, NoReturn

if TYPE_CHECKING:
    from vlad.ir.nodes import Function, Op, Operand, Parallel, Var


class Heat(Enum):
    """How much optimisation a function deserves."""

    UNRANKED = auto()  # the pass `hotness` has not seen it yet
    ORDINARY = auto()
    HOT = auto()


class CustomRules(NamedTuple):
    """The derivatives of a function, given by the program. Each is made only when a transform asks for it.

    `forward` and `backward` take a mask of the varied arguments, and give a function of the arguments, the results,
    and the tangents of the arguments or the sensitivities of the results. Ints have neither. The forward function
    ignores the tangents outside the mask, and the backward one returns only the sensitivities inside it.
    `forward_many` takes several masks, and its function takes and gives the tangents of each direction in turn.
    """

    forward: Callable[[int], Function]
    backward: Callable[[int], Function]
    series: Callable[[], SeriesRule]
    forward_many: Callable[..., Function] | None = None


class Gradient(NamedTuple):
    """`function` takes some f's arguments and seeds, and gives the slopes by the arguments in the mask `reached`."""

    function: Function
    reached: int


class SeriesRule(NamedTuple):
    """How Taylor mode passes a function with custom rules: see `ad.taylor_rules`.

    Both functions take the arguments and the results, and give values of the results' types.
    If `by_order`, the steps also take the arguments' first coefficients, and the order of the one that is wanted.
    If `at_once`, the steps give a vector, and the correction takes its series and the order, and gives the result's.
    `size(code, arguments and results, place)` counts the reals of an array among them, and is None for a box.
    """

    steps: Function | None
    correction: Function | None
    size: Callable[..., Operand | None]
    refuse: Callable[[str], NoReturn]
    by_order: bool = False
    at_once: bool = False


@dataclass(slots=True, eq=False)
class Lanes:
    """The function is one parallel loop, `width` of whose iterations run at once. `analysis.uniformity` has the terms.

    `private` are arrays from outside to which all lanes add in one place, often, with those additions. They add to
    `copies` instead: see `passes.private_copies`. A `promoted` addition is always to one element, and is summed in a
    vector until the loop ends. `tiles` has some of the `inner_loops` that all lanes go through whole, by their indices.
    """

    width: int
    varying: set[Operand] = field(default_factory=set)
    linear: set[Operand] = field(default_factory=set)
    strided: set[Operand] = field(default_factory=set)
    wide: set[Operand] = field(default_factory=set)
    wide_ints: set[Operand] = field(default_factory=set)
    private: dict[Operand, list[Op]] = field(default_factory=dict)
    promoted: list[Op] = field(default_factory=list)
    copies: dict[Operand, Var] = field(default_factory=dict)
    inner_loops: list[Parallel] = field(default_factory=list)
    tiles: dict[Var, Tile] = field(default_factory=dict)

    def uniform(self, *operands: Operand) -> bool:
        return all(kind.isdisjoint(operands) for kind in (self.varying, self.linear, self.strided))


class Tile(NamedTuple):
    """An inner loop that has lanes of its own, and a row for each lane of the outer one: see `analysis.tiles`."""

    loop: Parallel  # it carries the totals of each row in turn
    lanes: Lanes
    inputs: list[dict[Var, Var]]  # each row's name for what varies between the rows
    active: tuple[Var, ...]  # whether each row's lane is
    shares: bool  # whether the rows have some vector in common


class Threads(NamedTuple):
    """The function is one chunk of a parallel loop that threads share.

    Its parameters are the first index, the end, the whole loop's work in cycles, the start of each reduction, the
    `private` arrays of which each thread adds to a copy, and then whatever else the loop reads.
    """

    reductions: tuple[str, ...]
    private: int
    fewest_iterations: int  # of a chunk


class Attributes(NamedTuple):
    # These five make a call mean more than the body says. `strip_ad_markers` removes them.
    rules: CustomRules | None = None  # differentiate by these, and not through the body
    checkpointed: bool = False  # reverse mode saves only the arguments, and runs the body again
    muted: bool = False  # neither it nor its callees print
    repeats: bool = False  # its last parameters are its results, from an earlier call: see `flow.attempts`
    gradient: Gradient | None = None  # it returns its last parameters, which are this of the others: see `ad.symmetry`

    catches: bool = False  # after a numerical failure inside it, its first result is 1 and the others are zeros
    ad_done: bool = False  # no derivative will be taken of it
    saves_residuals: bool = False  # it is the forward half of an adjoint
    noinline: bool = False
    recurrence: bool = False  # it finds the coefficients of a series, in loops that only its order bounds
    heat: Heat = Heat.UNRANKED
    loop_depth: int = 0  # the loops and recursions that it runs inside
    schedule: Lanes | Threads | None = None

    @property
    def has_ad_marker(self) -> bool:
        return self.steers_derivatives or self.gradient is not None

    @property
    def steers_derivatives(self) -> bool:
        """Whether a derivative of its body alone would be wrong, or would do what it must not."""
        return self.checkpointed or self.muted or self.repeats or self.rules is not None

    @property
    def sealed(self) -> bool:
        """Whether it is a part of an attempt. Its body may be simplified, but not inlined, and its signature stays."""
        return self.catches or self.repeats

    @property
    def hot(self) -> bool:
        return self.heat is Heat.HOT
