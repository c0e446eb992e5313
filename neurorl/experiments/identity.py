"""A digest of each part of an experiment that can change its numbers, code included."""

from collections.abc import Mapping
from functools import partial
from types import FunctionType
from typing import Any

from neurorl import __version__
from neurorl.engine.fingerprint import Fingerprint
from neurorl.experiments.experiment import Experiment


def identity(experiment: Experiment) -> dict[str, str]:
    parts = experiment.design.model_dump(exclude={"title", "tasks", "learners"})
    for arena in experiment.arenas:
        task = arena.task
        shape = task.max_steps, task.n_rows, task.available()
        code = task.hook("begin"), task.hook("respond")
        # A callback is an address. What it calls is described by the task's attributes.
        variables = {k: x for k, x in task.variables().items() if not hasattr(x, "function")}
        parts[f"tasks.{arena.name}"] = arena.budget, shape, code, variables, task
    for entrant in experiment.entrants:
        models = [entrant.model(x.task, entrant.start(x.task)) for x in experiment.arenas]
        values = [{name: model.value(name) for name in model.parameters} for model in models]
        rule = models[0].learner
        code = rule.fingerprint().digest, rule.arrays
        ranges = [(name, span.model_dump()) for name, span in entrant.ranges.items()]
        parts[f"learners.{entrant.name}"] = code, rule.settings, rule.policy, values, ranges
    digests = {name: Fingerprint(_plain(part)).digest for name, part in parts.items()}
    return {"the version of neurorl": __version__, **digests}


def _plain(thing: Any, depth: int = 8) -> Any:
    """Objects and dicts as lists of their contents, which a fingerprint reads in full."""
    if depth == 0:
        return None
    if isinstance(thing, partial):
        thing = thing.func, thing.args, thing.keywords
    elif isinstance(thing, type):
        thing = (
            thing.__name__,
            {k: x for k, x in vars(thing).items() if isinstance(x, FunctionType)},
        )
    elif hasattr(thing, "__dict__") and not callable(thing):
        thing = vars(thing)
    if isinstance(thing, Mapping):
        thing = sorted(thing.items(), key=lambda item: str(item[0]))
    return [_plain(x, depth - 1) for x in thing] if isinstance(thing, list | tuple) else thing
