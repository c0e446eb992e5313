"""An outside algorithm: any `train(env, steps, seed, **values)` that returns a policy."""

import importlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from neurorl._checks import import_extra, require_known
from neurorl.engine import Task
from neurorl.experiments.algorithm import Algorithm, refuse_seed
from neurorl.experiments.benchmark_task import BenchmarkTask
from neurorl.experiments.config import ExperimentConfig
from neurorl.experiments.config_errors import ConfigError, at
from neurorl.experiments.ranges import is_number
from neurorl.tasks.episodic import Episodic

DEEP = ("sb3_dqn", "sb3_a2c", "sb3_ppo", "sb3_sac")  # `a2c` and `ppo` are our own, linear ones
_RANGE_KEYS = {"low", "high", "values"}


@dataclass
class Outside(Algorithm):
    """`source` is its `train`, and `given` holds the keywords that have no range."""

    timeout: float | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        keywords = _keywords(self.source)
        return {name: x.default for name, x in keywords.items() if x.default is not x.empty}


def is_outside(source: Any) -> bool:
    if isinstance(source, str):
        return source.lower().startswith("sb3") or source.lower() in ("dqn", "sac")
    return callable(source) and not isinstance(source, type)


def _keywords(train: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The arguments that an experiment's file may set."""
    arguments = list(inspect.signature(train).parameters.values())[3:]
    named = [x for x in arguments if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
    return {x.name: x for x in named if x.name != "previous"}


def read_outside(name: str, source: Any, table: Mapping[str, Any]) -> Outside:
    import_extra("gymnasium", "gym")
    if isinstance(source, str):
        if source not in ("dqn", "sac"):  # we have none of these names, so they need no prefix
            with at("learner"):
                require_known("learner", source, DEEP)
        import_extra("stable_baselines3", "deep")
        deep = importlib.import_module("neurorl.experiments.deep")
        source = deep.Deep(source.removeprefix("sb3_").upper())
    signature = inspect.signature(source)
    try:
        signature.bind_partial("env", "steps", "seed")
    except TypeError:
        message = f"This must be train(env, steps, seed, **values); it takes {signature}."
        raise ConfigError(message, "learner") from None
    algorithm, keywords = Outside(name, source), _keywords(source)
    takes_any = any(x.kind == x.VAR_KEYWORD for x in signature.parameters.values())
    for key, value in table.items():
        with at(key):
            refuse_seed(key)
            if key in ("previous", *list(signature.parameters)[:3]):
                raise ValueError("The experiment itself gives this to train.")
            if not takes_any:
                require_known("key", key, ["learner", *keywords, "timeout", "continuous"])
            if key == "timeout":
                if not (is_number(value) and value > 0):
                    raise ValueError(f"timeout must be a number of seconds above 0; got {value!r}.")
                algorithm.timeout = value
            elif isinstance(value, Mapping) and value.keys() & _RANGE_KEYS:
                span = algorithm.add_range(key, value)
                if _is_whole(span, keywords.get(key)):
                    algorithm.whole.add(key)
            else:
                algorithm.given[key] = value
    for key, x in keywords.items():
        if x.default is x.empty and key not in table:
            raise ConfigError("This must be given.", key)
    return algorithm


def _is_whole(span: Any, keyword: inspect.Parameter | None) -> bool:
    """A range written in whole numbers is, unless its default is a float or it is just 0 to 1."""
    if span.values:
        return all(isinstance(x, int) for x in span.listed)
    if keyword and isinstance(keyword.default, float):
        return False
    return all(isinstance(x, int) for x in span.ends) and span.ends != (0, 1)


def check_outside(config: ExperimentConfig, algorithm: Outside, benchmark: BenchmarkTask) -> None:
    """Whether the algorithm suits the task and the experiment's terms."""
    task, train = benchmark.task, algorithm.source
    if config.unit != "steps":
        raise ValueError("An outside algorithm needs a budget in steps, not in episodes.")
    if config.evaluation.measure != "return":
        raise ValueError("An outside algorithm gives no prediction errors to score.")
    if not (hasattr(task, "make") or isinstance(task, Episodic)):
        raise ValueError(
            f"An outside algorithm cannot run on {benchmark.name}. It needs a Gymnasium "
            "environment, or a task with a row for each step, such as gridworld or cart_pole."
        )
    steps = benchmark.budget
    if config.tuning and config.method == "population" and algorithm.ranges:
        if "previous" not in inspect.signature(train).parameters:
            raise ValueError(
                "In a population, train must take `previous`: the policy that it returned in the "
                "round before, from which to carry on, or None in the first."
            )
        for key in getattr(train, "structure", ()):
            if key in algorithm.ranges:
                raise ConfigError("A population cannot adapt this, since it shapes the model.", key)
        steps //= config.tuning.population * config.points
        if steps < task.max_steps:
            raise ValueError(
                f"A round gives each member {steps:,} steps, and an episode of {benchmark.name} "
                f"may take {task.max_steps:,}. Use more steps, fewer points or fewer members."
            )
    if hasattr(train, "check"):  # ours can tell beforehand
        train.check(task, steps, algorithm.given | algorithm.decoded(algorithm.start(task)))


def act_at_random(env: Any, steps: int, seed: int) -> Callable[[Any], Any]:
    """The baseline where no rule can play."""
    env.reset()
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    return lambda observation: env.action_space.sample()
