"""The warnings of the Python API."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

from vlad.syntax.source import Span


class PerformanceWarning(RuntimeWarning):
    """The answer is right but slow to come: hot work is left to the evaluator, or compiled code cannot be cached."""

    __module__ = "vlad"


def warn_caller(message: str, span: Span | None) -> None:
    """The warning belongs to the line that called into vlad."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "vlad":
        frame, level = frame.f_back, level + 1
    warnings.warn(f"{span}: {message}" if span else message, PerformanceWarning, stacklevel=level)
