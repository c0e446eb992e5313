import copy
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label
from neurorl.data.labels import few_labels, sorted_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer, uniform
from neurorl.tasks.schedules import as_probabilities

START, CUE, OUTCOME = 0, 0, 1
MOST_CUES = 50  # each pair is a state


class CueChoice(Task):
    """The task of Morris et al. 2006: one cue is instructed, or two are offered.

    The columns are `cue`, `cue2` (empty on an instructed trial), `choice` (the cue taken) and
    `reward`. Each single cue and each pair, in either order, is a state with values of its own.

    probabilities: that each cue pays 1. Simulated cues are numbered in this order.
    decisions: the share of trials that offer two cues.
    """

    name = "cue_choice"
    events = ("cue", "outcome")
    max_steps = 2

    def __init__(
        self, probabilities: Sequence[float] = (0.25, 0.5, 0.75, 1.0), decisions: float = 0.2
    ) -> None:
        self.probabilities = as_probabilities("probabilities", probabilities)
        if self.probabilities.ndim != 1 or not 2 <= len(self.probabilities) <= MOST_CUES:
            raise ValueError(f"probabilities must list 2 to {MOST_CUES} cues; got {probabilities}.")
        self.decisions = float(as_probabilities("decisions", decisions))
        self._label(list(range(len(self.probabilities))))

    def _label(self, cues: list[Label]) -> None:
        self.n_actions = n = len(cues)
        self.offers = [(k,) for k in range(n)] + list(combinations(range(n), 2))
        self.states = ["start", *(" or ".join(str(cues[k]) for k in x) for x in self.offers)]
        self.columns = {
            "cue": Column(cues),
            "cue2": Column(cues, may_be_empty=True),
            "choice": Column(cues),
            "reward": Column(),
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        task = copy.copy(self)
        cues = [cue for name in ("cue", "cue2") for cue in few_labels(trials[name], MOST_CUES)]
        task._label(sorted_labels(cues))
        return task

    def available(self) -> np.ndarray:
        return np.array([np.isin(range(self.n_actions), x) for x in [(0,), *self.offers]])

    def choice_columns(self) -> Mapping[int, str]:
        return dict.fromkeys(range(1, len(self.states)), "choice")

    def variables(self) -> dict[str, Any]:
        state_of = np.zeros((self.n_actions, self.n_actions), int)
        for state, offer in enumerate(self.offers, start=1):
            state_of[offer[0], offer[-1]] = state_of[offer[-1], offer[0]] = state
        return {"state_of": state_of, "chances": self.probabilities, "decisions": self.decisions}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        return START

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if state == START:
            if t.drawing:
                n = len(t.chances)
                trial.cue, trial.cue2 = integer(t.rng, n), -1
                if uniform(t.rng) < t.decisions:
                    trial.cue2 = (trial.cue + 1 + integer(t.rng, n - 1)) % n
            return t.state_of[trial.cue, trial.cue2 if trial.cue2 >= 0 else trial.cue], 0.0, CUE
        if t.drawing:
            trial.reward = uniform(t.rng) < t.chances[action]
        return END, trial.reward, OUTCOME
