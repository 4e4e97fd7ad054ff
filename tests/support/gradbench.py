"""Messages that GradBench sent, each with its own answer."""

import json

from tests.support.paths import ROOT

DATA = ROOT / "tests" / "gradbench" / "samples"


def cases_of(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text().splitlines()]
