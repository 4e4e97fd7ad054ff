"""The fields of a JSON object as VLAD values, each checked against the shape that its eval gives it."""

from __future__ import annotations

import json
import sys
from itertools import chain
from typing import Any

import numpy as np

from vlad.driver.report import clip
from vlad.syntax.data import Array


class BadMessage(Exception):
    """What the tool answers with `"success": false`."""


def excerpt(value: Any) -> str:
    """A container may be tens of megabytes, so it is only named."""
    if isinstance(value, list | dict):
        return "an object" if isinstance(value, dict) else f"a list of {len(value)}"
    return clip(json.dumps(value), 60)


def as_real(name: str, value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise BadMessage(f"{name} must be a finite number, but is {excerpt(value)}")
    return float(value)


class Fields:
    def __init__(self, name: str, value: Any) -> None:
        if not isinstance(value, dict):
            raise BadMessage(f"{name} must be an object, but is {excerpt(value)}")
        self._name = name
        self._values: dict[str, Any] = value

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            raise BadMessage(f"{self._name} has no field {key}")
        return self._values[key]

    def within(self, key: str) -> Fields:
        return Fields(key, self[key])

    def text(self, key: str) -> str:
        if not isinstance(value := self[key], str):
            raise BadMessage(f"{key} must be a string, but is {excerpt(value)}")
        return value

    def boolean(self, key: str) -> bool:
        if not isinstance(value := self[key], bool):
            raise BadMessage(f"{key} must be true or false, but is {excerpt(value)}")
        return value

    def real(self, key: str) -> float:
        return as_real(key, self[key])

    def count(self, key: str, least: int = 1) -> int:
        value = self.real(key)
        if not (value.is_integer() and least <= value <= 2**53):
            raise BadMessage(f"{key} must be a whole number from {least} to 2^53, but is {excerpt(self[key])}")
        return int(value)

    def array(self, key: str, *shape: int | None) -> Array:
        """An axis that is None may have any length but 0."""
        items, lengths = [self[key]], []
        for axis, wanted in enumerate(shape):
            if wanted is None and isinstance(items[0], list):
                wanted = len(items[0]) or None
            for item in items:
                if not isinstance(item, list) or len(item) != wanted:
                    written = "".join(f"[{'1 or more' if length is None else length}]" for length in shape)
                    raise BadMessage(f"{key} must have the shape {written}, but has {excerpt(item)} on axis {axis}")
            items = list(chain.from_iterable(items))
            lengths.append(wanted or 0)
        # NumPy alone would take true and "1" for numbers.
        if set(map(type, items)) != {float} or not np.isfinite(reals := np.array(items)).all():
            reals = np.array([as_real(f"each element of {key}", item) for item in items], dtype=np.float64)
        return reals.reshape(lengths)
