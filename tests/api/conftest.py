"""The program of `support/python_api.py`, in each engine or only compiled."""

import pytest

from tests.support.python_api import MODULES


@pytest.fixture
def model(engine):
    return MODULES[engine]


@pytest.fixture
def compiled():
    return MODULES["native"]
