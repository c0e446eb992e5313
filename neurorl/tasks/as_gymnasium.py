"""One of our tasks behind Gymnasium's interface, for outside algorithms."""

from typing import Any

import numpy as np

from neurorl._checks import import_extra
from neurorl.engine import Task
from neurorl.engine.environment import Environment
from neurorl.engine.loop import BEGIN
from neurorl.engine.tape import TERMINAL, TRUNCATED, Tape


def make_environment(task: Task, session: int) -> Any:
    """`session` seeds what holds for a whole run, such as a drawn slip or mass."""
    if hasattr(task, "make"):
        return task.make()
    gymnasium = import_extra("gymnasium", "gym")
    env = type("Compiled", (_Stepper, gymnasium.Env), {})(task, session)
    env.action_space = gymnasium.spaces.Discrete(task.n_actions)
    if task.n_dimensions:  # an observation may stray beyond the task's usual bounds
        env.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (task.n_dimensions,), float)
    else:
        env.observation_space = gymnasium.spaces.Discrete(len(task.states))
    return env


class _Stepper:
    """Calls the task's kernel one step at a time."""

    def __init__(self, task: Task, session: int) -> None:
        self._task, self._offered = task, task.available()
        self._world = world = Environment(task, drawing=True)
        self._tape = Tape.empty(task.max_steps + 1, task.n_active, task.n_dimensions)
        world.load(self._tape, np.zeros(task.max_steps + 1, world.row_dtype))
        world.now["session"] = 0
        self.reset(seed=session)
        world.now["trial"] = 1  # only a session's first trial draws its constants

    def __deepcopy__(self, memo: Any) -> Any:
        """Compiled code holds addresses, so a copy is made afresh and then filled."""
        twin = make_environment(self._task, 0)
        twin._world.copy_from(self._world)
        twin._world.t["rng"][:], twin._world.now[()] = self._world.t["rng"], self._world.now
        for column, source in zip(twin._tape, self._tape, strict=True):
            column[...] = source
        twin._i, twin._state = self._i, self._state
        return twin

    def _advance(self, action: int) -> tuple[Any, dict[str, Any]]:
        world, tape, i = self._world, self._tape, self._i
        world.kernel.run(world.bundle.address, i, action)
        state = tape.state[i] if action == BEGIN else tape.next_state[i]
        if state < len(self._offered):  # after the end, the last state stands in
            self._state = int(state)
        info = {} if self._offered.all() else {"action_mask": self._offered[self._state].copy()}
        return world.t["observation"].copy() if self._task.n_dimensions else self._state, info

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._world.t["rng"][0] = seed
        self._world.now["row"] = self._i = 0
        return self._advance(BEGIN)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action not in np.flatnonzero(self._offered[self._state]):
            raise ValueError(f"{self._task.name} does not offer the action {action!r} here.")
        observation, info = self._advance(int(action))
        reward, flags = float(self._tape.reward[self._i]), self._tape.flags[self._i]
        self._i += 1
        return observation, reward, bool(flags & TERMINAL), bool(flags & TRUNCATED), info
