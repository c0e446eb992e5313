"""An algorithm of an experiment: a learner, its given values, and the ranges left to tuning."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from neurorl import learners
from neurorl._checks import require_known
from neurorl.engine import Learner, Task
from neurorl.engine.model import Model, check_value
from neurorl.experiments.config_errors import ConfigError, at, validated
from neurorl.experiments.ranges import Range, is_number

Values = Mapping[str, float]
_OUR_COLUMNS = {"algorithm", "task", "run", "trial", "score", "training", "evaluation", "n_steps"}
_OUR_COLUMNS |= {"diverged", "failed", "failure", "seconds"}


@dataclass
class Algorithm:
    """What our rules and outside algorithms have in common."""

    name: str
    source: Any
    given: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    whole: set[str] = field(default_factory=set)  # the ranges of whole numbers
    ranged_settings: list[str] = field(default_factory=list)  # those fixed when a run starts
    continuous: "Algorithm | None" = None  # in its place, where observations are continuous

    def on(self, task: Task) -> "Algorithm":
        return self.continuous if self.continuous and task.n_dimensions else self

    def rounded(self, name: str, x: float) -> float:
        return round(x) if name in self.whole else float(x)

    def at(self, places: Values) -> dict[str, float]:
        return {k: self.rounded(k, self.ranges[k].at(place)) for k, place in places.items()}

    def decoded(self, values: Values) -> dict[str, Any]:
        return {k: self.ranges[k].decoded(self.rounded(k, x)) for k, x in values.items()}

    def shown(self, values: Values) -> dict[str, Any]:
        return {name: self.ranges[name].shown(x) for name, x in values.items()}

    def defaults(self, task: Task) -> dict[str, Any]:
        raise NotImplementedError

    def start(self, task: Task) -> dict[str, float]:
        """Each range's `start`; else the learner's default, if in range; else the middle."""
        defaults, values = self.defaults(task) if self.ranges else {}, {}
        for name, span in self.ranges.items():
            usual = defaults.get(name) if span.start is None else span.start
            x = span.encoded(usual) if span.holds(usual) else span.at(0.5)
            values[name] = self.rounded(name, x)
        return values

    def add_range(self, key: str, table: Mapping[str, Any]) -> Range:
        if key in _OUR_COLUMNS:
            raise ValueError(f"The results have a column {key!r} of their own. Rename yours.")
        self.ranges[key] = validated(Range, table)
        return self.ranges[key]


@dataclass
class Rule(Algorithm):
    """A `Learner`, which runs in the compiled loop. `given` holds its parameters."""

    settings: dict[str, Any] = field(default_factory=dict)  # with the policy

    def parameters(self, values: Values) -> dict[str, float]:
        return {name: x for name, x in values.items() if name not in self.ranged_settings}

    def model(self, task: Task, values: Values) -> Model:
        """With a value for each range."""
        chosen = self.decoded({name: values[name] for name in self.ranged_settings})
        rule = learners.learner(self.source, **self.settings, **chosen)
        return Model.of(rule, task, self.given | self.parameters(values))

    def defaults(self, task: Task) -> dict[str, Any]:
        model = Model.of(learners.learner(self.source, **self.settings), task, self.given)
        values = {name: model.value(name) for name in model.parameters}
        return {"policy": model.learner.policy} | model.learner.all_settings() | values


def refuse_seed(key: str) -> None:
    if re.search(r"(^|_)seeds?($|_)|^rng$|^random_state$", key):
        raise ValueError(
            "A seed is not a hyperparameter, and cannot be set or tuned for one learner. "
            "Give `seed` once, at the top of the file."
        )


def read_rule(name: str, source: learners.LearnerLike, table: Mapping[str, Any]) -> Rule:
    with at("learner"):
        rule = learners.learner(source)
        parameters = rule.all_parameters()
    adjustable = [] if isinstance(source, Learner) else ["policy", *rule.all_settings()]
    algorithm = Rule(name, source)
    for key, value in table.items():
        with at(key):
            refuse_seed(key)
            require_known("key", key, ["learner", *parameters, *adjustable, "continuous"])
            if isinstance(value, Mapping):
                _check_range(algorithm, rule, key, algorithm.add_range(key, value))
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


def _check_range(algorithm: Rule, rule: Learner, key: str, span: Range) -> None:
    parameters = rule.all_parameters()
    if key not in parameters:
        kind = type(rule.all_settings().get(key))
        if kind not in (int, float) and not span.labels:
            raise ValueError("Only numbers can have a low and a high. List the values instead.")
        algorithm.ranged_settings.append(key)
        if kind is not float:
            algorithm.whole.add(key)
    for x in (*(span.values or span.ends), *filter(None, [span.start])):
        if key in parameters:
            check_value(key, _number(key, x), parameters)
        else:
            learners.learner(algorithm.source, **{key: x})


def _number(key: str, value: Any) -> Any:
    if not is_number(value):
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
