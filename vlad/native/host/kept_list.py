"""A list that many calls are given, as one that a closure captures is. It is marshalled once, and then only copied."""

from __future__ import annotations

from typing import Any, NamedTuple


class Image(NamedTuple):
    """The bytes that a list is, from `start` in a heap, and the ref of its first pair."""

    start: int
    data: bytearray
    ref: int


class KeptList:
    def __init__(self, items: Any) -> None:
        self.items = items
        # Code has tags of its own, so each marshaller has its latest image.
        self.images: dict[object, Image] = {}
