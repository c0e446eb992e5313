"""A task of an experiment, with its budget."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurorl import tasks
from neurorl._checks import require_count, require_known
from neurorl.engine import Task
from neurorl.engine.catalogue import catalogue
from neurorl.experiments.config import MAX_BUDGET, ExperimentConfig
from neurorl.experiments.config_errors import ConfigError, at
from neurorl.tasks.gym import BeyondRules


@dataclass(frozen=True)
class BenchmarkTask:
    name: str
    task: Task
    budget: int  # for one run, in the design's unit


def read_benchmark_task(
    name: str,
    source: tasks.TaskLike,
    table: Mapping[str, Any],
    config: ExperimentConfig,
    folder: Path,
) -> BenchmarkTask:
    options, unit = dict(table), config.unit
    with at(unit):
        budget = require_count(
            unit, options.pop(unit, config.steps or config.episodes), most=MAX_BUDGET
        )
    if isinstance(source, str):
        known = catalogue(tasks.__name__, Task)
        with at("task"):
            source = known[require_known("task", source, known)]
    accepted = inspect.signature(source).parameters if isinstance(source, type) else {}
    takes_any = any(x.kind == x.VAR_KEYWORD for x in accepted.values())
    for key, value in options.items():
        with at(key):
            if key == "seed" or (isinstance(value, Mapping) and value.keys() & {"low", "values"}):
                raise ValueError(
                    "A task's options cannot be tuned, and its seed is `environment_seed`, at the "
                    "top of the file. For several versions of a task, give each a table."
                )
            if not takes_any:
                require_known("key", key, ["task", unit, *accepted])
            if isinstance(value, str) and value.endswith(".npy"):
                options[key] = _array(folder / value)
    for key, x in accepted.items():
        if x.default is x.empty and x.kind == x.POSITIONAL_OR_KEYWORD and key not in options:
            raise ConfigError("This must be given.", key)
    with at(among=options):
        try:
            task = copy.copy(tasks.task(source, **options))
        except BeyondRules as error:  # an outside algorithm may still run on it
            task = error.task
    if config.time_limit == "terminal":
        task.limit_is_terminal = True
    return BenchmarkTask(name, task, budget)


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path)
    except (OSError, EOFError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
