import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neurorl.engine import END, Response, Task, Trial, Variables, integer
from neurorl.engine._numba.bundle import Bundle
from neurorl.engine._numba.callback import Answer, Callback, call_python
from neurorl.tasks.binning import Binning, numbers_in
from neurorl.tasks.continuous import Continuous, write_row
from neurorl.tasks.episodic import Episodic


def mask_of(env: Any, observation: Any, info: Mapping[str, Any]) -> Any:
    """The actions now allowed, from any of the three usual places; None if there is no mask."""
    for holder in (info, observation):
        if isinstance(holder, Mapping) and "action_mask" in holder:
            return holder["action_mask"]
    try:
        return env.get_wrapper_attr("action_masks")()
    except AttributeError:
        return None


class Stepped(Task):
    """An environment with Gymnasium's interface, called from the compiled loop at every step.

    Python leaves the observation and the mask in `t.latest`, a bundle, which is never copied.
    """

    make: Callable[[], Any]
    actions: range

    def state_of(self, observation: Any, numbers: np.ndarray) -> int:
        raise NotImplementedError

    def variables(self) -> dict[str, Any]:
        env, actions, name = self.make(), self.actions, self.name
        numbers, allowed = np.zeros(self.n_dimensions), np.ones(self.n_actions * self.masked, bool)

        def enter(observation: Any, info: Mapping[str, Any]) -> float:
            if self.masked:
                mask = mask_of(env, observation, info)
                if np.shape(mask) != allowed.shape:
                    raise ValueError(
                        f"{name} has {len(actions)} actions, but gave the mask {mask}."
                    )
                allowed[:] = mask
            return float(self.state_of(observation, numbers))

        def reset(seed: int) -> Answer:
            return enter(*env.reset(seed=seed)), 0.0, 0.0

        def step(action: int) -> Answer:
            observation, reward, terminated, truncated, info = env.step(actions[action])
            if not math.isfinite(reward):
                raise ValueError(f"{name} gave a reward of {reward}.")
            there = float(END) if terminated else enter(observation, info)
            return there, float(reward), float(truncated)

        latest = Bundle(observation=numbers, offered=allowed)
        return {"reset": Callback(reset), "step": Callback(step), "latest": latest}


def _take_latest(t: Variables) -> None:
    for k in range(len(t.latest.observation)):
        t.observation[k] = t.latest.observation[k]
    for k in range(len(t.latest.offered)):
        t.offered[k] = t.latest.offered[k]


def _reset(t: Variables) -> int:
    state = call_python(t.reset, integer(t.rng, 2**53))[0]
    _take_latest(t)
    return int(state)


def _step(t: Variables, action: int) -> Response:
    there, reward, truncated = call_python(t.step, action)
    _take_latest(t)
    t.now.cut_short = truncated != 0
    return int(there), reward, 0


class Binned(Stepped, Episodic):
    """One whose observations are the rows of a table."""

    def __init__(self, binning: Binning, actions: range, max_steps: int) -> None:
        super().__init__(binning.n_states, actions, max_steps)
        self.binning, self.actions = binning, actions

    def state_of(self, observation: Any, numbers: np.ndarray) -> int:
        return self.binning(observation)

    def variables(self) -> dict[str, Any]:
        return super().variables() | {"following": self.following}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        return _reset(t) if t.drawing else trial.state

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if not t.drawing:
            return t.following[t.now.row], trial.reward, 0
        there, reward, event = _step(t, action)
        trial.state, trial.reward, trial.next_state = state, reward, there
        return there, reward, event


class Observed(Stepped, Continuous):
    """One whose observations are continuous."""

    def __init__(self, bounds: np.ndarray, actions: range, max_steps: int) -> None:
        super().__init__(bounds, actions, max_steps)
        self.actions = actions

    def state_of(self, observation: Any, numbers: np.ndarray) -> int:
        numbers[:] = listed = numbers_in(observation)
        if not math.isfinite(sum(listed)):
            raise ValueError(f"{self.name} gave the observation {listed}.")
        return 0

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        return _reset(t)

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        write_row(t, trial)
        there, trial.reward, event = _step(t, action)
        return there, trial.reward, event
