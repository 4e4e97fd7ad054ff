"""The keyword arguments of `evaluate`, `load` and `loads`."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, Literal, TypedDict

from vlad.driver.tiering import ENGINES, GREATEST, Settings
from vlad.syntax.source import VladError


class Options(TypedDict, total=False):
    engine: Literal["auto", "eval", "native"]
    include: Sequence[str | os.PathLike[str]]
    threads: int | None
    max_depth: int
    max_memory: int | None
    fast_math: bool
    cache: bool


def settings_of(options: Options) -> Settings:
    chosen: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    chosen.pop("include", None)
    for name, value in chosen.items():
        if name not in Options.__annotations__:
            raise VladError(f"there is no option {name}; there are {', '.join(Options.__annotations__)}")
        if name == "engine" and value not in ENGINES:
            raise VladError(f"engine must be one of {', '.join(ENGINES)}, but is {value!r}")
        if name in ("fast_math", "cache") and not (isinstance(value, Hashable) and value in {False, True}):
            raise VladError(f"{name} must be True or False, but is {value!r}")
        if name in GREATEST:
            chosen[name] = _count(name, value, GREATEST[name])
    return Settings(**chosen)


def with_this_machines_threads(settings: Settings) -> Settings:
    text = os.environ.get("VLAD_THREADS", "").strip()
    if settings.threads or not text:
        return settings
    count = int(text) if text.isdecimal() and len(text) < 20 else text
    return settings._replace(threads=_count("VLAD_THREADS", count, GREATEST["threads"]))


def with_this_machines_cpu(settings: Settings) -> Settings:
    """It is no option of a module, since a pickled one may go to another machine."""
    if not (name := os.environ.get("VLAD_CPU")):
        return settings
    from vlad.native.processors import WrongProcessor, runnable_target

    try:
        return settings._replace(target=runnable_target(name))
    except WrongProcessor as error:
        raise VladError(f"VLAD_CPU {error}") from None


def include_folders(options: Options) -> list[str]:
    folders = options.get("include") or ()
    if not isinstance(folders, list | tuple) or not all(isinstance(folder, str | os.PathLike) for folder in folders):
        raise VladError(f"include must be a list of folders, but is {folders!r}")
    return [os.fspath(folder) for folder in folders]


def _count(name: str, value: Any, greatest: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= greatest:
        raise VladError(f"{name} must be a whole number from 1 to {greatest}, but is {value!r}")
    return int(value)
