"""How much is tested: a usual run, or more under `--hypothesis-profile long`."""

import pytest
from hypothesis import settings


def examples(count):
    """Settings for a property that is tried `count` times, and proportionally more under a longer profile."""
    return settings(max_examples=count * settings().max_examples // settings.get_profile("vlad").max_examples)


def is_usual_run():
    return settings().max_examples <= settings.get_profile("vlad").max_examples


def only_long(*values):
    """Parameters of a test that is too slow for every run. The `long` profile has it."""
    return pytest.param(*values, marks=pytest.mark.skipif(is_usual_run(), reason="needs --hypothesis-profile long"))


def only_long_if(slow):
    """As `only_long`, from inside a test."""
    if slow and is_usual_run():
        pytest.skip("needs --hypothesis-profile long")
