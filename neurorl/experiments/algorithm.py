"""An algorithm of an experiment: a learner, its given values, and the ranges left to tuning."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from numbers import Real
from typing import Any

from neurorl import learners
from neurorl._checks import require_known
from neurorl.engine import Learner, Task
from neurorl.engine.model import Model, check_value
from neurorl.experiments.config_errors import ConfigError, at, validated
from neurorl.experiments.ranges import Range

Values = Mapping[str, float]
_OUR_COLUMNS = {"algorithm", "task", "run", "trial", "score", "training", "evaluation", "n_steps"}


@dataclass(frozen=True)
class Algorithm:
    name: str
    source: learners.LearnerLike
    settings: dict[str, Any]  # with the policy
    given: dict[str, float]
    ranges: dict[str, Range]
    ranged_settings: dict[str, type]  # those ranges that are not of parameters: int or float

    def rounded(self, name: str, x: float) -> float:
        return round(x) if self.ranged_settings.get(name) is int else float(x)

    def at(self, places: Values) -> dict[str, float]:
        return {k: self.rounded(k, self.ranges[k].at(place)) for k, place in places.items()}

    def parameters(self, values: Values) -> dict[str, float]:
        return {name: x for name, x in values.items() if name not in self.ranged_settings}

    def model(self, task: Task, values: Values) -> Model:
        """With a value for each range."""
        chosen = {name: values[name] for name in self.ranged_settings}
        rule = learners.learner(self.source, **self.settings, **chosen)
        return Model.of(rule, task, self.given | self.parameters(values))

    def start(self, task: Task) -> dict[str, float]:
        """Each range's `start`; else the learner's default, if in range; else the middle."""
        model = Model.of(learners.learner(self.source, **self.settings), task, self.given)
        defaults = model.learner.settings | {name: model.value(name) for name in model.parameters}
        values = {}
        for name, span in self.ranges.items():
            usual = defaults[name] if span.holds(defaults[name]) else span.at(0.5)
            values[name] = self.rounded(name, usual if span.start is None else span.start)
        return values


def read_algorithm(name: str, source: learners.LearnerLike, table: Mapping[str, Any]) -> Algorithm:
    with at("learner"):
        rule = learners.learner(source)
        parameters = rule.all_parameters()
    adjustable = [] if isinstance(source, Learner) else ["policy", *rule.settings]
    algorithm = Algorithm(name, source, {}, {}, {}, {})
    for key, value in table.items():
        with at(key):
            if re.search(r"(^|_)seeds?($|_)|^rng$|^random_state$", key):
                raise ValueError(
                    "A seed is not a hyperparameter, and cannot be set or tuned for one learner. "
                    "Give `seed` once, at the top of the file."
                )
            require_known("key", key, ["learner", *parameters, *adjustable])
            if isinstance(value, Mapping):
                _add_range(algorithm, rule, key, validated(Range, value))
            elif key in parameters:
                algorithm.given[key] = check_value(key, _number(key, value), parameters)
            else:
                learners.learner(source, **{key: value})
                algorithm.settings[key] = value
    # Whoever gives a value learner ε and no β means ε-greedy choice.
    wants_greedy = "epsilon" in table and not table.keys() & {"beta", "policy"}
    if wants_greedy and adjustable and "beta" in parameters and parameters["beta"].free:
        algorithm.settings["policy"] = "greedy"
    if algorithm.settings.get("policy", rule.policy) == "greedy" and "beta" in table:
        raise ConfigError('beta has no effect on greedy choice. Set policy = "softmax".', "beta")
    return algorithm


def _add_range(algorithm: Algorithm, rule: Learner, key: str, span: Range) -> None:
    if key in _OUR_COLUMNS:
        raise ValueError(f"The results have a column {key!r} of their own. Rename it in the rule.")
    parameters = rule.all_parameters()
    if key not in parameters:
        algorithm.ranged_settings[key] = type(rule.settings.get(key))
        if algorithm.ranged_settings[key] not in (int, float):
            raise ValueError("Only numbers can have a range.")
    for x in (*span.ends, *span.values, *filter(None, [span.start])):
        if key in parameters:
            check_value(key, x, parameters)
        else:
            learners.learner(algorithm.source, **{key: x})
    algorithm.ranges[key] = span


def _number(key: str, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(
            f"{key} must be a number, or a range such as {{ low = 0.01, high = 1 }} or "
            f"{{ values = [0.1, 0.5] }}; got {value!r}."
        )
    return value


def grid(algorithm: Algorithm, most: int) -> list[dict[str, float]]:
    """The finest grid of at most so many settings, as places in each range."""
    ranges = algorithm.ranges
    sizes = {name: len(span.values) or 2 for name, span in ranges.items()}
    if prod(sizes.values()) > most:
        raise ValueError(
            f"The coarsest grid of {algorithm.name} and its starting point need "
            f"{prod(sizes.values()) + 1} trials; got {most + 1}."
        )
    while True:
        coarse = sorted((name for name in ranges if not ranges[name].values), key=sizes.__getitem__)
        if not coarse or prod((sizes | {coarse[0]: sizes[coarse[0]] + 1}).values()) > most:
            break
        sizes[coarse[0]] += 1
    axes = [[span.place(x) for x in span.levels(sizes[name])] for name, span in ranges.items()]
    return [dict(zip(ranges, places, strict=True)) for places in product(*axes)]
