import inspect
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from neurorl._checks import import_extra, require_count, require_known
from neurorl.engine import END, Task
from neurorl.tasks.binning import Binning, bounds_of, is_continuous
from neurorl.tasks.episodic import check_size
from neurorl.tasks.outcomes import Outcomes
from neurorl.tasks.stepped import Binned, Observed, mask_of
from neurorl.tasks.tabular import Tabular

DEFAULT_LIMIT = 1000
_OWN_OPTIONS = ["env", "bins", "low", "high", "max_steps", "stepped", "masks"]


class Unplayable(Task):
    """An environment on which only outside algorithms can run, and `why`."""

    def __init__(self, name: str, make: Callable[[], Any], max_steps: int, why: str) -> None:
        self.name, self.make, self.max_steps, self.why = name, make, max_steps, why


class BeyondRules(ValueError):
    """No rule can play this environment."""

    def __init__(self, task: Unplayable) -> None:
        super().__init__(task.why)
        self.task = task


class Gym(Task):
    """A Gymnasium environment with discrete actions: compiled if it publishes its transition
    table, otherwise stepped from Python. Learners see continuous observations through features.

    env: its id, or a function that makes it. Further keywords go to it.
    low, high: the usual range of continuous observations; one number, or one for each dimension.
        They default to the environment's own.
    bins: cut continuous observations into so many bins, and learn a table of them instead.
    max_steps: by default the environment's time limit, or 1,000 if it has none.
    stepped: step it even if it publishes a table.
    masks: obey its action masks. By default they are obeyed, except Taxi's, which are hints.
    """

    name = "gym"

    def __new__(
        cls,
        env: str | Callable[..., Any],
        bins: Any = None,
        low: Any = None,
        high: Any = None,
        max_steps: int | None = None,
        stepped: bool = False,
        masks: bool | None = None,
        **options: Any,
    ) -> Any:
        gymnasium = import_extra("gymnasium", "gym")
        if max_steps is not None:
            require_count("max_steps", max_steps)
        require_known("value of masks", masks, (True, False, None))
        make = partial(env, **options) if callable(env) else _maker(env, max_steps, options)
        try:
            sample = make()
        except (gymnasium.error.Error, LookupError, TypeError) as error:
            raise ValueError(f"Gymnasium cannot make {env} with {options}: {error!r}") from error
        name = env if isinstance(env, str) else type(sample.unwrapped).__name__
        with closing(sample):
            limit = _time_limit(sample, max_steps)
            if why := _why_unplayable(sample, name, bins, low, high):
                raise BeyondRules(Unplayable(name, make, limit, why))
            space, seen = sample.action_space, sample.observation_space
            actions, masked = range(space.start, space.start + space.n), _is_masked(sample, masks)
            task: Any
            if not (stepped or masked) and _follows_its_table(sample):
                start = np.array(sample.unwrapped.initial_state_distrib, float)
                task = Tabular(_outcomes(sample.unwrapped.P, actions), start, actions, limit)
            elif bins is None and is_continuous(seen):
                task = Observed(bounds_of(seen, low, high), actions, limit)
            else:
                task = Binned(Binning(seen, 1 if bins is None else bins, low, high), actions, limit)
        task.name, task.make, task.masked = name, make, masked
        return task


def _why_unplayable(env: Any, name: str, bins: Any, low: Any, high: Any) -> str:
    """Why no rule can play the environment as it is; "" if one can."""
    if not isinstance(env.action_space, import_extra("gymnasium.spaces", "gym").Discrete):
        return f"env must have discrete actions; {name} has {env.action_space}."
    if all(option is None for option in (bins, low, high)):
        try:
            if not is_continuous(env.observation_space):
                check_size(Binning(env.observation_space, 1, None, None).n_states)
        except ValueError as error:
            return str(error)
    return ""


def wrappers_of(env: Any) -> list[Any]:
    """The wrappers, outermost first."""
    return [] if env is env.unwrapped else [env, *wrappers_of(env.env)]


def _time_limit(env: Any, max_steps: int | None) -> int:
    """The shortest of those that apply. A spec names only the outermost, and may be absent."""
    time_limit = import_extra("gymnasium.wrappers", "gym").TimeLimit
    limits = [x._max_episode_steps for x in wrappers_of(env) if isinstance(x, time_limit)]
    return min(filter(None, [max_steps, *limits]), default=DEFAULT_LIMIT)


def _is_masked(env: Any, masks: bool | None) -> bool:
    is_taxi = type(env.unwrapped).__module__ == "gymnasium.envs.toy_text.taxi"
    if masks is False or (masks is None and is_taxi):
        return False
    has_masks = mask_of(env, *env.reset(seed=0)) is not None
    if masks and not has_masks:
        raise ValueError(
            "masks is true, but the environment gives no action mask when it is reset."
        )
    return has_masks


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
    """A wrapper or a subclass may do otherwise, and Taxi's fickle passenger is not in its table."""
    gymnasium, inner = import_extra("gymnasium", "gym"), env.unwrapped
    wrappers = gymnasium.wrappers
    harmless = wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker
    if any(type(layer) not in harmless for layer in wrappers_of(env)):
        return False
    owners = [inner, *(kind for kind in type(inner).__mro__ if kind is not gymnasium.Env)]
    if any(sum(method in vars(x) for x in owners) > 1 for method in ("step", "reset")):
        return False
    published = hasattr(inner, "P") and hasattr(inner, "initial_state_distrib")
    return published and not getattr(inner, "fickle_passenger", False)


def _outcomes(table: Any, actions: range) -> Outcomes:
    return Outcomes.of(
        [[(p, END if ends else there, r) for p, there, r, ends in table[s][a]] for a in actions]
        for s in range(len(table))
    )
