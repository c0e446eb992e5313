import copy
import math
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import require_count
from neurorl.data.labels import option_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer

START, CUE, OUTCOME, GO = 0, 0, 1, 1


class GoNoGo(Task):
    """One of two odors comes (event `cue`); going then yields sucrose or quinine (`outcome`).

    The columns are `odor`, `choice` and `reward`. In simulations odor A is the first to mean
    sucrose. The meanings swap `overtraining` trials after `criterion` of the last `window` choices
    were correct, up to `n_reversals` times. Simulations add `correct`, `reversals` (so far) and
    `learnt` (whether the criterion has been met since the last one).
    """

    name = "go_nogo"
    events = ("cue", "outcome")
    n_actions = max_steps = 2

    def __init__(
        self,
        sucrose: float = 1.0,
        quinine: float = -1.0,
        criterion: int = 18,
        window: int = 20,
        overtraining: int = 60,
        n_reversals: int = 1,
    ) -> None:
        if not math.isfinite(sucrose + quinine):
            raise ValueError(f"sucrose and quinine must be finite; got {sucrose} and {quinine}.")
        self.sucrose, self.quinine = float(sucrose), float(quinine)
        self.criterion = require_count("criterion", criterion)
        self.window = require_count("window", window, least=self.criterion)
        self.overtraining = require_count("overtraining", overtraining, least=0)
        self.n_reversals = require_count("n_reversals", n_reversals, least=0)
        self._label(["A", "B"], ["no-go", "go"])

    def _label(self, odors: list[Any], choices: list[Any]) -> None:
        self.states = ["start", *odors]
        self.columns = {
            "odor": Column(odors),
            "choice": Column(choices),
            "reward": Column(),
            "correct": Column((0, 1), read=False),
            "reversals": Column(range(self.n_reversals + 1), read=False),
            "learnt": Column((0, 1), read=False),
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        remedy = "With more, use the task 'bandit', and name the odors' column `state`."
        odors, choices = (option_labels(trials[name], 2, remedy) for name in ("odor", "choice"))
        # `bias` favours the second option, so that must be going, however it is spelt.
        choices.sort(key=lambda label: str(label).strip().lower() == "go")
        task = copy.copy(self)
        task._label(odors, choices)
        return task

    def available(self) -> np.ndarray:
        offered = super().available()
        offered[START, GO] = False
        return offered

    def variables(self) -> dict[str, Any]:
        names = "sucrose", "quinine", "criterion", "overtraining", "n_reversals"
        return {name: getattr(self, name) for name in names} | {
            "recent": np.zeros(self.window, int),
            "reversals": np.zeros(1, int),
            "since_reversal": np.zeros(1, int),
            "since_learnt": np.array([-1]),
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing:
            if t.since_learnt[0] >= t.overtraining and t.reversals[0] < t.n_reversals:
                t.reversals[0], t.since_reversal[0], t.since_learnt[0] = t.reversals[0] + 1, 0, -1
            trial.odor, trial.reversals = integer(t.rng, 2), t.reversals[0]
        return START

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if state == START:
            return 1 + trial.odor, 0.0, CUE
        if t.drawing:
            sweet = trial.odor == trial.reversals % 2
            trial.reward = (t.sucrose if sweet else t.quinine) if action == GO else 0.0
            trial.correct = sweet == (action == GO)
            _track_criterion(t, trial)
        return END, trial.reward, OUTCOME


def _track_criterion(t: Variables, trial: Trial) -> None:
    t.recent[t.since_reversal[0] % len(t.recent)] = trial.correct
    t.since_reversal[0] += 1
    n_correct = 0
    for correct in t.recent:
        n_correct += correct
    meets = t.since_reversal[0] >= len(t.recent) and n_correct >= t.criterion
    trial.learnt = meets or t.since_learnt[0] >= 0
    t.since_learnt[0] += trial.learnt
