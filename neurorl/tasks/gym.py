import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from neurorl._checks import import_extra, require_count, require_known
from neurorl.engine import END, Task
from neurorl.tasks.binning import Binning
from neurorl.tasks.outcomes import Outcomes
from neurorl.tasks.stepped import Stepped
from neurorl.tasks.tabular import Tabular

DEFAULT_LIMIT = 1000
_OWN_OPTIONS = ["env", "bins", "low", "high", "max_steps", "stepped"]
_HARMLESS_WRAPPERS = {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker"}


class Gym(Task):
    """A Gymnasium environment with discrete actions: compiled if it publishes its transition
    table, otherwise stepped from Python.

    env: its id, or a function that makes it. Further keywords go to it.
    bins, low, high: how continuous observations are cut; one number, or one for each dimension.
        The bounds default to the environment's own.
    max_steps: by default the environment's time limit, or 1,000 if it has none.
    stepped: step it even if it publishes a table.
    """

    name = "gym"

    def __new__(
        cls,
        env: str | Callable[..., Any],
        bins: Any = 10,
        low: Any = None,
        high: Any = None,
        max_steps: int | None = None,
        stepped: bool = False,
        **options: Any,
    ) -> Any:
        gymnasium = import_extra("gymnasium", "gym")
        if max_steps is not None:
            require_count("max_steps", max_steps)
        make = partial(env, **options) if callable(env) else _maker(env, max_steps, options)
        try:
            sample = make()
        except (gymnasium.error.Error, LookupError, TypeError) as error:
            raise ValueError(f"Gymnasium cannot make {env} with {options}: {error!r}") from error
        space = sample.action_space
        if not isinstance(space, gymnasium.spaces.Discrete):
            raise ValueError(f"env must have discrete actions; {env} has {space}.")
        actions = range(space.start, space.start + space.n)
        limit = max_steps or (sample.spec and sample.spec.max_episode_steps) or DEFAULT_LIMIT
        task: Task
        if not stepped and _follows_its_table(sample):
            start = np.array(sample.unwrapped.initial_state_distrib, float)
            task = Tabular(_outcomes(sample.unwrapped.P, actions), start, actions, limit)
        else:
            task = Stepped(make, Binning(sample.observation_space, bins, low, high), actions, limit)
        task.name = env if isinstance(env, str) else type(sample.unwrapped).__name__
        sample.close()
        return task


def _maker(env: str, max_steps: int | None, options: dict[str, Any]) -> Callable[[], Any]:
    gymnasium = import_extra("gymnasium", "gym")
    if not isinstance(env, str):
        raise ValueError(f"env must be an id, or a function that makes the environment; got {env}.")
    try:
        spec = gymnasium.spec(env)
    except gymnasium.error.Error as error:
        raise ValueError(f"env {env!r} is not known to Gymnasium. {error}") from error
    entry = spec.entry_point
    try:
        creator = entry if callable(entry) else gymnasium.envs.registration.load_env_creator(entry)
    except gymnasium.error.Error as error:
        raise ValueError(f"env {env!r} cannot be loaded. {error}") from error
    accepted = inspect.signature(creator).parameters
    if all(x.kind != x.VAR_KEYWORD for x in accepted.values()):
        for option in options:
            require_known("option", option, [*accepted, *_OWN_OPTIONS])
    # The spec, unlike the id, also means something to a worker that has not registered it.
    return partial(gymnasium.make, spec, max_episode_steps=max_steps, **options)


def _follows_its_table(env: Any) -> bool:
    """A wrapper may change rewards or states, and Taxi's fickle passenger is not in its table."""
    while env is not env.unwrapped:
        if type(env).__name__ not in _HARMLESS_WRAPPERS:
            return False
        env = env.env
    published = hasattr(env, "P") and hasattr(env, "initial_state_distrib")
    return published and not getattr(env, "fickle_passenger", False)


def _outcomes(table: Any, actions: range) -> Outcomes:
    return Outcomes.of(
        [[(p, END if ends else there, r) for p, there, r, ends in table[s][a]] for a in actions]
        for s in range(len(table))
    )
