"""The derivative of one of GradBench's array evals as a workload.

Every contestant reads the same `evaluate` message, and its output is held to the one that JAX gives.
The message asks for one run more than the count: the first brings the memory in, and is not timed.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from vlad.bench.agreement import disagreement
from vlad.bench.generated_inputs import generated_input
from vlad.bench.processes import Failure, execute_jax
from vlad.bench.sources import SOURCES
from vlad.bench.workloads import wrong_answer
from vlad.gradbench.evals import EVALS

_REFERENCE_TIMEOUT_S = 600


def has_reference() -> bool:
    """Without one, an output is held only to the first that any contestant gave."""
    return find_spec("jax") is not None


@dataclass(eq=False)
class ArrayEval:
    name: str
    scale: int = 1
    sizes: dict[str, int] = field(default_factory=dict)
    # Found when the first output is checked.
    expected: Any = None
    repeats = True

    @property
    def peer_stem(self) -> str:
        return f"gradbench/{self.name}"

    @property
    def derivative(self) -> str:
        return list(EVALS[self.name].outputs)[-1]

    @cached_property
    def _input_fields(self) -> str:
        """Written once, since they can be tens of megabytes."""
        return json.dumps(generated_input(self.name, self.scale, **self.sizes), separators=(",", ":"))[1:-1]

    def standard_input(self, count: int) -> str:
        heading = f'"id":0,"kind":"evaluate","module":"{self.name}","function":"{self.derivative}"'
        return f'{{{heading},"input":{{"min_runs":{count + 1},"min_seconds":0,{self._input_fields}}}}}\n'

    def check(self, printed: str, count: int) -> None:
        self.check_output(_parsed(printed))

    def check_output(self, output: Any) -> None:
        if self.expected is None:
            self.expected = self._reference() if has_reference() else output
        if difference := disagreement(output, self.expected):
            raise Failure(f"wrong answer: {difference}")

    def abridged(self) -> tuple[ArrayEval, float]:
        return self, 1.0

    def _reference(self) -> Any:
        source = SOURCES / "jax" / f"{self.peer_stem}.py"
        try:
            output = execute_jax([source], _REFERENCE_TIMEOUT_S, self.standard_input(1))
            return _parsed(output.printed.partition("\n")[0])
        except Failure as failure:
            raise Failure(f"the answer cannot be checked, since the program in JAX {failure}") from None


def _parsed(printed: str) -> Any:
    try:
        return json.loads(printed)
    except ValueError:
        raise wrong_answer(printed, "JSON") from None
