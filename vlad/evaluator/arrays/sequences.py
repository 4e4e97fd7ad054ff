"""The evaluator's kernels that sort and transform a sequence: see `primitives.kernels`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.fft import fft

from vlad.evaluator.run import Run
from vlad.syntax.data import Array


def argsort(run: Run, v: Array) -> Any:
    return np.argsort(v, kind="stable")


def fft_of_rows(run: Run, re: Array, im: Array) -> tuple[Array, Array]:
    # re + 1j * im would make a NaN of a real part whose imaginary part is infinite.
    z = re.astype(complex)
    z.imag = im
    y = fft(z)
    return y.real, y.imag
