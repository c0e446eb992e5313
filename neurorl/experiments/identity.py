"""Digests that tell whether an experiment is the one whose runs were stored."""

import inspect
import json
import logging
import re
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import neurorl
from neurorl.engine import Learner, Task
from neurorl.engine.fingerprint import Fingerprint, digest
from neurorl.experiments.algorithm import Rule
from neurorl.experiments.experiment import Experiment
from neurorl.tasks.gym import wrappers_of
from neurorl.tasks.stepped import Stepped

_PACKAGE = Path(neurorl.__file__).parent
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@cache
def release() -> str:
    """Of neurorl's own code and of Python, on which the digests of `parts` depend."""
    sources = [path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))]
    return digest(sources, neurorl.__version__, sys.version_info[:2])


def settings(experiment: Experiment) -> dict[str, str]:
    """Of each part as the user wrote it. These are the same in every release."""
    config = experiment.config
    written = config.model_dump(exclude={"title", "tasks", "learners"}, exclude_defaults=True)
    written |= {f"tasks.{name}": table for name, table in config.tasks.items()}
    written |= {f"learners.{name}": table for name, table in config.learners.items()}
    return {
        name: digest(json.dumps(_with_text_keys(part), sort_keys=True, default=lambda _: "object"))
        for name, part in written.items()
    }


def _with_text_keys(part: object) -> object:
    if isinstance(part, Mapping):
        return {str(key): _with_text_keys(value) for key, value in part.items()}
    return part


def parts(experiment: Experiment) -> dict[str, str]:
    """Of each part as it will run, with its arrays and the user's code."""
    whole = experiment.config.model_dump(exclude={"title", "tasks", "learners"})
    for benchmark in experiment.benchmarks:
        task = benchmark.task
        # A stepped task's variables are addresses. What they call is its environment.
        inside: list[object] = [] if isinstance(task, Stepped) else [task.variables()]
        if hasattr(task, "make"):
            inside += _environment_code(task.make())
        shape = task.max_steps, task.n_rows, task.available()
        whole[f"tasks.{benchmark.name}"] = benchmark.budget, shape, inside, task
    for algorithm, benchmark in experiment.cells:
        ranges = [(name, span.model_dump()) for name, span in algorithm.ranges.items()]
        described: object = algorithm
        if isinstance(algorithm, Rule):
            model = algorithm.model(benchmark.task, algorithm.start(benchmark.task))
            described = model.learner, {name: model.value(name) for name in model.parameters}
        whole.setdefault(f"learners.{algorithm.name}", []).append((described, ranges))
    return {name: _Contents(part).digest for name, part in whole.items()}


def _environment_code(env: Any) -> list[object]:
    """The classes of a Gymnasium environment and its wrappers; of installed ones, their files."""
    layers = [*wrappers_of(env), env.unwrapped]
    env.close()
    code: list[object] = []
    for kind in dict.fromkeys(base for layer in layers for base in type(layer).__mro__):
        code.append(kind)
        if _is_installed(kind):
            with suppress(TypeError, OSError):  # a built-in class has no file
                code.append(Path(inspect.getfile(kind)).read_bytes())
    return code


def _is_installed(thing: Any) -> bool:
    """Whether a module, class or function is ours or a library's, and not the user's own."""
    home = thing.__name__ if isinstance(thing, ModuleType) else str(thing.__module__)
    if home.partition(".")[0] in {"neurorl", *sys.stdlib_module_names}:
        return True
    if isinstance(thing, type) and issubclass(thing, Learner | Task):
        return False
    file = getattr(sys.modules.get(home), "__file__", None) or ""
    return home != "__main__" and file.startswith(_INSTALLED)


class _Contents(Fingerprint):
    """A fingerprint that also reads objects and classes, and is the same in every process."""

    def _describe(self, thing: Any, names: list[str]) -> Any:
        if isinstance(thing, ModuleType) and _is_installed(thing):
            return thing.__name__
        if isinstance(thing, type | FunctionType) and _is_installed(thing):
            return thing.__module__, thing.__qualname__
        if isinstance(thing, type):
            if self._is_repeat(thing):
                return thing.__name__
            members = {
                name: member
                for name, member in vars(thing).items()
                if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
            }
            thing = thing.__name__, thing.__bases__, members
        elif isinstance(thing, partial):
            thing = thing.func, thing.args, thing.keywords
        elif isinstance(thing, staticmethod | classmethod | MethodType):
            thing = thing.__func__
        elif isinstance(thing, property):
            thing = thing.fget
        elif isinstance(thing, Mapping):
            thing = sorted(thing.items(), key=lambda item: str(item[0]))
        elif isinstance(thing, set):
            thing = frozenset(thing)
        elif isinstance(thing, logging.Logger):  # it leads to every other, and changes no number
            return thing.name
        elif hasattr(thing, "__dict__") and not hasattr(thing, "__name__"):
            if self._is_repeat(id(thing)):
                return type(thing).__name__
            thing = type(thing), vars(thing)
        described = super()._describe(thing, names)
        return (
            re.sub(" at 0x[0-9a-fA-F]+", "", described) if isinstance(described, str) else described
        )

    def _describe_compiled(self, thing: Any) -> Any:
        return getattr(thing, "__module__", None), getattr(thing, "__name__", type(thing).__name__)
