import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neurorl.data.labels import codes_of, option_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, uniform
from neurorl.tasks.schedules import as_probabilities, drift

START, FIRST_STAGE, SECOND_STAGE = range(3)
CUE, STATE2, OUTCOME = range(3)


class TwoStep(Task):
    """The task of Daw et al. 2011: `choice` leads to `state2`, where `choice2` may pay.

    common: the probability that choice k leads to state k. In a table that is read, each choice's
        usual state is the one that it mostly led to.
    drift_sd, bounds: each of the four reward probabilities starts at random within the bounds, and
        takes a Gaussian step after every trial.
    """

    name = "two_step"
    events = ("cue", "state2", "outcome")
    n_actions, max_steps = 2, 3
    frees = ("lam",)

    def __init__(
        self, common: float = 0.7, drift_sd: float = 0.025, bounds: Any = (0.25, 0.75)
    ) -> None:
        self.common, self.drift_sd = float(as_probabilities("common", common)), float(drift_sd)
        self.low, self.high = as_probabilities("bounds", bounds)
        if self.low >= self.high:
            raise ValueError(f"bounds must be (low, high) with low < high; got {bounds}.")
        self._label({name: [0, 1] for name in ("choice", "state2", "choice2")})

    def _label(self, labels: dict[str, list[Any]]) -> None:
        self.states = ["start", "first", *(f"second {x}" for x in labels["state2"])]
        self.columns = {name: Column(x) for name, x in labels.items()} | {"reward": Column()}

    def for_table(self, trials: pd.DataFrame) -> Task:
        remedy = "If not, recode the column to two labels."
        labels = {k: option_labels(trials[k], 2, remedy) for k in ("choice", "state2", "choice2")}
        task = copy.copy(self)
        task._label(labels)
        choice, state2 = (codes_of(trials[name], labels[name]) for name in ("choice", "state2"))
        if ((choice == state2).mean() < 0.5) != (self.common < 0.5):
            task.common = 1 - self.common
        return task

    def available(self) -> np.ndarray:
        offered = super().available()
        offered[START, 1:] = False
        return offered

    def choice_columns(self) -> Mapping[int, str]:
        return {FIRST_STAGE: "choice", SECOND_STAGE: "choice2", SECOND_STAGE + 1: "choice2"}

    def transitions(self) -> np.ndarray:
        table = np.zeros((4, 2, 5))
        table[START, :, FIRST_STAGE] = table[SECOND_STAGE:, :, END] = 1
        table[FIRST_STAGE, :, SECOND_STAGE:END] = np.where(np.eye(2), self.common, 1 - self.common)
        return table

    def variables(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("common", "drift_sd", "low", "high")}
        return {"chances": np.zeros((2, 2)), **settings}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing and t.now.trial == 0:
            for k in range(4):
                t.chances[k // 2, k % 2] = t.low + (t.high - t.low) * uniform(t.rng)
        elif t.drawing:
            drift(t.rng, t.chances, t.drift_sd, t.low, t.high)
        return START

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if state == START:
            return FIRST_STAGE, 0.0, CUE
        if state == FIRST_STAGE:
            if t.drawing:
                trial.state2 = action if uniform(t.rng) < t.common else 1 - action
            return SECOND_STAGE + trial.state2, 0.0, STATE2
        if t.drawing:
            trial.reward = uniform(t.rng) < t.chances[trial.state2, action]
        return END, trial.reward, OUTCOME
