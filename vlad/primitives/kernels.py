"""One row for each kernel: a computation on whole arrays that each engine does in its own best way.

A kernel is a primitive with no derivative, and it never fails. The prelude checks its operands before, tests its
results after, and gives it one rule with `%with-rules`.

A row's shapes have one bracket for each operand and each result, with a letter for each length. `[]` is a real, and
`...` is any number of lengths. A letter that no operand has is the kernel's to choose. Several results come as a list.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple, TypeAlias, TypeVar

Length = TypeVar("Length")
Letters: TypeAlias = list[str]

# An array with more elements than this is large. Only a large one is worth the time that importing SciPy takes.
LARGEST_SMALL: Final = 32 * 32


class KernelRow(NamedTuple):
    """`evaluate` is a function in `evaluator/arrays/`, of the `Run` and the operands. The rest are prelude procedures.

    Compiled code calls `own`, unless an operand is large and none is empty. Then it calls `library`, which uses
    `%foreign`. A build without LAPACK calls `blocked` instead. Where either is left out, `own` serves.

    The comparisons in a kernel that `switches` are seen by a solver, so watched code calls `own` in every engine.
    """

    name: str
    shapes: str
    evaluate: str
    own: str
    library: str = ""
    blocked: str = ""
    switches: bool = False

    @property
    def operands(self) -> list[Letters]:
        return _brackets(self.shapes.partition("->")[0])

    @property
    def results(self) -> list[Letters]:
        return _brackets(self.shapes.partition("->")[2])

    def result_lengths(self, operands: Sequence[Sequence[Length]]) -> list[list[Length | None]]:
        """From the lengths of the operands. Those that the kernel chooses are None."""
        known: dict[str, Sequence[Length | None]] = {}
        for letters, lengths in zip(self.operands, operands, strict=True):
            rest = list(lengths)
            for letter in letters:
                count = len(lengths) - len(letters) + 1 if letter == "..." else 1
                known.setdefault(letter, rest[:count])
                del rest[:count]
        return [[length for letter in letters for length in known.get(letter, [None])] for letters in self.results]


@cache
def _brackets(text: str) -> list[Letters]:
    return [letters.split() for letters in re.findall(r"\[(.*?)\]", text)]


# fmt: off
_ROWS = (
    # t b lower flip unit: b divided by a triangle of t, transposed or not, with its diagonal or ones. Flags are 0 or 1
    KernelRow("%substitute", "[n n] [n k] [] [] [] -> [n k]",
              "systems.substitute", "%substitute-in-loops", "%substitute-by-blas", "%substitute-in-blocks"),
    # m: 1 if there is one, or else 0
    KernelRow("%zero-on-diagonal", "[n n] -> []", "systems.zero_on_diagonal", "%find-zero-on-diagonal"),
    # The transpose of a matrix: its L and U in one, also transposed, and the row that each row was exchanged for
    KernelRow("%eliminate", "[n n] -> [n n] [n]",
              "systems.eliminate", "%eliminate-in-loops", "%eliminate-by-lapack", "%eliminate-in-blocks"),
    # m: packed orders form sign doubt. The four `orders` are the order of m's rows, their scales in that order, and the
    # same for its columns. `packed` is from `%eliminate` of m so changed, if `form` is -1. It is m itself if that is
    # lower triangular (1) or upper (0). `doubt` is 1 if a finite m looks nearly singular, 2 if its elements grew
    KernelRow("%lu-factor", "[n n] -> [n n] [four n] [] [] []", "systems.lu_factor", "%lu-factor-in-steps"),
    # packed orders form b flip: b divided by m, or by its transpose
    KernelRow("%solve-by-lu", "[n n] [four n] [] [n k] [] -> [n k]", "systems.solve_by_lu", "%solve-by-lu-in-steps"),
    # packed orders form identity: the transpose of m's inverse
    KernelRow("%invert-by-lu", "[n n] [four n] [] [n n] -> [n n]",
              "systems.invert_by_lu", "%invert-in-steps", "%invert-by-lapack"),
    # m l: 1 if the factor l shows that m is positive definite, and not singular to working precision
    KernelRow("%is-definite", "[n n] [n n] -> []", "systems.is_definite", "%test-definite"),
    # m: the lower factor, from the lower triangle. If there is none, some element of the diagonal is 0 or NaN
    KernelRow("%cholesky-factor", "[n n] -> [n n]",
              "systems.cholesky_factor", "%cholesky-in-loops", "%cholesky-by-lapack", "%cholesky-in-blocks"),
    # v: the indices that sort it, stably and with NaN last
    KernelRow("%argsort", "[n] -> [n]", "sequences.argsort", "%merge-sort", switches=True),
    # re im: the Fourier transform of each row. n is not 0
    KernelRow("%fft-of-rows", "[m n] [m n] -> [m n] [m n]", "sequences.fft_of_rows", "%fft-in-loops"),
    # The operand of each of these is finite and not empty, and has no more columns than rows. Signs are arbitrary
    KernelRow("%qr", "[m n] -> [m n] [n n]",
              "decompositions.qr", "%qr-by-reflections", "%qr-by-lapack"),
    KernelRow("%eigh", "[n n] -> [n] [n n]",
              "decompositions.eigh", "%eigh-by-rotations", "%eigh-by-lapack"),
    KernelRow("%svd", "[m n] -> [m n] [n] [n n]",
              "decompositions.svd", "%svd-by-rotations", "%svd-by-lapack"),
    # a b: R and Qᵀ b, for such an a
    KernelRow("%reduce-system", "[m n] [m k] -> [n n] [n k]",
              "decompositions.reduce_system", "%reduce-system-by-reflections", "%reduce-system-by-lapack"),
    # m: the transpose of L, U and the pivots, where m is L D U, by complete pivoting with no row or column moved. Then
    # how many pivots come before the first that is only rounding error, and the determinant of L U
    KernelRow("%eliminate-completely", "[n n] -> [n n] [n n] [n] [] []",
              "decompositions.eliminate_completely", "%eliminate-completely-in-loops"),
)
# fmt: on

KERNELS: Final = {row.name: row for row in _ROWS}
