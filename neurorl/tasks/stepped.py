import math
from collections.abc import Callable
from typing import Any

from neurorl.engine import END, Response, Trial, Variables, integer
from neurorl.engine._numba.callback import Answer, Callback, call_python
from neurorl.tasks.binning import Binning
from neurorl.tasks.episodic import Episodic


class Stepped(Episodic):
    """An environment with Gymnasium's interface, called from the compiled loop at every step."""

    def __init__(
        self, make: Callable[[], Any], binning: Binning, actions: range, max_steps: int
    ) -> None:
        super().__init__(binning.n_states, actions, max_steps)
        self.make, self.binning, self.actions = make, binning, actions

    def variables(self) -> dict[str, Any]:
        env, state_of, actions, name = self.make(), self.binning, self.actions, self.name

        def reset(seed: int) -> Answer:
            return float(state_of(env.reset(seed=seed)[0])), 0.0, 0.0

        def step(action: int) -> Answer:
            observation, reward, terminated, truncated, _ = env.step(actions[action])
            if not math.isfinite(reward):
                raise ValueError(f"{name} gave a reward of {reward}.")
            there = END if terminated else state_of(observation)
            return float(there), float(reward), float(truncated)

        return {"reset": Callback(reset), "step": Callback(step), "following": self.following}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        return int(call_python(t.reset, integer(t.rng, 2**53))[0]) if t.drawing else trial.state

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if not t.drawing:
            return t.following[t.now.row], trial.reward, 0
        there, reward, truncated = call_python(t.step, action)
        trial.state, trial.reward, trial.next_state = state, reward, int(there)
        t.now.cut_short = truncated != 0
        return int(there), reward, 0
