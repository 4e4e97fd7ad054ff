"""GradBench's protocol: a JSON object a line, each answered by one with the same id.

    {"id": 2, "kind": "evaluate", "module": "hello", "function": "double", "input": 3}
    {"id": 2, "success": true, "output": 6.0, "timings": [{"name": "evaluate", "nanoseconds": 250}]}

Whatever is wrong with a message goes into its response, and the tool goes on.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from vlad.driver.report import render
from vlad.driver.tiering import Settings
from vlad.gradbench.evals import EVALS
from vlad.gradbench.fields import BadMessage, Fields, excerpt
from vlad.gradbench.module import Module
from vlad.syntax.source import VladError


@dataclass(slots=True)
class Runs:
    """The nanoseconds of each run, until there are enough of both."""

    least_runs: int = 1
    least_seconds: float = 0.0
    nanoseconds: list[int] = field(default_factory=list)
    total: int = 0

    def again(self, nanoseconds: int) -> bool:
        self.nanoseconds.append(nanoseconds)
        self.total += nanoseconds
        return len(self.nanoseconds) < self.least_runs or self.total < self.least_seconds * 1e9


class Tool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.modules: dict[str, Module] = {}

    def respond(self, line: str) -> str:
        identity = None
        try:
            message = Fields("the message", _parsed(line))
            if type(message["id"]) not in (int, str):
                raise BadMessage(f"id must be a whole number or a string, but is {excerpt(message['id'])}")
            identity = message["id"]
            return _written({"id": identity, **self._answer(message)})
        except BadMessage as error:
            problem = str(error)
        except VladError as error:
            problem = render(error)
        except MemoryError:
            problem = "out of memory"
        return _written({"id": identity, "success": False, "error": problem})

    def _answer(self, message: Fields) -> dict[str, Any]:
        match message["kind"]:
            case "start":
                return {"tool": "vlad"}
            case "define":
                self._module(message.text("module"))
                return {"success": True}
            case "evaluate":
                return self._evaluate(message.text("module"), message.text("function"), message["input"])
            case _:  # The protocol has a tool acknowledge any other kind, such as "analysis".
                return {}

    def _module(self, name: str) -> Module:
        if name not in EVALS:
            raise BadMessage(f"there is no module {excerpt(name)}; the modules are {', '.join(EVALS)}")
        if name not in self.modules:
            self.modules[name] = Module(name, self._settings)
        return self.modules[name]

    def _evaluate(self, name: str, function: str, given: Any) -> dict[str, Any]:
        module, (argument_of, outputs, has_run_count) = self._module(name), EVALS[name]
        if function not in outputs:
            raise BadMessage(f"{name} has no function {excerpt(function)}; its functions are {', '.join(outputs)}")
        runs = Runs()
        if has_run_count:
            given = Fields("input", given)
            runs = Runs(given.count("min_runs", least=0), given.real("min_seconds"))
        earlier_s = module.timings.compile_s
        result = module.call(function, argument_of(given), runs.again)
        timings = [{"name": "evaluate", "nanoseconds": nanoseconds} for nanoseconds in runs.nanoseconds]
        if compile_s := module.timings.compile_s - earlier_s:
            timings.insert(0, {"name": "compile", "nanoseconds": round(compile_s * 1e9)})
        return {"success": True, "output": outputs[function](result), "timings": timings}


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise BadMessage(f"the line is not JSON: {error}") from None


def _written(response: dict[str, Any]) -> str:
    try:
        return json.dumps(response, allow_nan=False, separators=(",", ":"))
    except ValueError:
        raise BadMessage("the output holds NaN or an infinity, which JSON cannot write") from None
