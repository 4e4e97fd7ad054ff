"""The machine that code is compiled for, and the thresholds that suit it."""

from __future__ import annotations

from typing import NamedTuple


class Target(NamedTuple):
    cpu: str | None  # LLVM's name for it, or None for this machine
    register_width: int  # the reals in a SIMD register
    features: tuple[str, ...] = ()  # a built program checks for these before it starts
    threads: bool = True  # whether parallel loops may be shared among threads
    library: bool = True  # whether there are BLAS and LAPACK to call
    least_chunk_work: int = 400_000  # the cycles that repay starting a thread, several times over
    smallest_collection: int = 256 << 10  # a region is compacted after this many bytes, which fit a core's own cache
    longest_eager: int = 64  # an array of up to this many elements costs less to copy than to keep lazy
    elements_per_update: int = 32  # that can be copied in the time of one update of a lazy array
    least_product_side: int = 8  # a nest runs as a matrix product only if its loops are about this long
    rows_in_block: int = 64  # the iterations of the loop around a product that are done together
    optimise: bool = True  # whether LLVM's optimiser may run. vlad's own passes always do
    negative_zeros: bool = False  # whether `zeros` gives −0.0, as careful derivatives need

    @property
    def has_masks(self) -> bool:
        """Whether an access under a mask costs no more than a plain one, and gathers are quick, as with AVX-512."""
        return self.register_width >= 8

    @property
    def tile_width(self) -> int:
        """The columns of a product that are kept in registers, six rows at a time: see `runtime/product.ll`."""
        return max(8, 2 * self.register_width)
