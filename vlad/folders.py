"""Where the files that come with vlad are: inside the package in a wheel, and beside it in a checkout."""

from __future__ import annotations

import os


def package_folder() -> str:
    return os.path.dirname(os.path.realpath(__file__))


def prelude_folder() -> str:
    return _folder("prelude")


def benchmarks_folder() -> str:
    return _folder("benchmarks")


def _folder(name: str) -> str:
    package = package_folder()
    inside = os.path.join(package, name)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(package), name)
