import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import source_of
from neurorl.data.columns import numbers_of
from neurorl.data.labels import option_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer, uniform

START, READY, FIRST_LEVEL = range(3)
ON_START, ON_CUE, ON_OUTCOME = range(3)
MOST_LEVELS, N_BINS = 30, 10


class Graded(Task):
    """Report the side of a stimulus of graded strength (Lak et al. 2020).

    The columns are `stimulus`, signed and from -1 to 1 or so; `choice`; and `reward`. A positive
    stimulus calls for the choice that sorts last, such as 1 or "right". For tabular learners each
    level is a state, or with over 30 levels each tenth of the stimuli.

    stimuli: the levels, which are equally likely. At 0 either side is right half of the time.
    payoffs: for a correct left and a correct right choice. They swap from session to session.
    """

    name = "graded"
    # The step before the cue hands a rule the stimulus, so that it can choose at the cue.
    events = ("start", "cue", "outcome")
    recorded_events = ("cue", "outcome")
    learners = ("confidence", "q_learning")
    n_actions, max_steps = 2, 3

    def __init__(
        self,
        stimuli: Sequence[float] = (-0.5, -0.25, -0.12, 0.0, 0.12, 0.25, 0.5),
        payoffs: tuple[float, float] = (1.0, 2.0),
    ) -> None:
        self.stimuli, self.payoffs = np.array(stimuli, float), np.array(payoffs, float)
        if not (self.stimuli.ndim == 1 and self.stimuli.size and np.isfinite(self.stimuli).all()):
            raise ValueError(f"stimuli must list some finite numbers; got {stimuli}.")
        if not (self.payoffs.shape == (2,) and np.isfinite(self.payoffs).all()):
            raise ValueError(f"payoffs must be two finite numbers; got {payoffs}.")
        self._arrange(self.stimuli, self.payoffs, [0, 1])

    def _arrange(self, stimuli: np.ndarray, rewards: np.ndarray, sides: list[Any]) -> None:
        levels = np.unique(stimuli)
        if len(levels) > MOST_LEVELS:
            levels = np.unique(np.quantile(stimuli, (np.arange(N_BINS) + 0.5) / N_BINS))
        self.edges = (levels[1:] + levels[:-1]) / 2
        self.states = ["start", "ready", *levels.tolist()]
        self.columns = {"stimulus": Column(), "choice": Column(sides), "reward": Column()}
        self.strongest = float(np.abs(stimuli).max())
        paid = rewards[rewards > 0]
        self.defaults = {"v_start": (paid.min() + paid.max()) / 2} if len(paid) else {}

    def for_table(self, trials: pd.DataFrame) -> Task:
        task, stimuli = copy.copy(self), numbers_of(trials["stimulus"])
        rewards = numbers_of(trials["reward"])
        sides = option_labels(trials["choice"], 2, "The task graded has two sides.")
        if not np.nanmin(stimuli, initial=0) < 0 < np.nanmax(stimuli, initial=0):
            raise ValueError(
                f"{source_of(trials)}Column 'stimulus' must be signed: negative for {sides[0]!r} "
                f"and positive for {sides[1]!r}. Multiply its strength by its side."
            )
        signs = np.sign(stimuli) * np.where(trials["choice"] == sides[1], 1, -1)
        paid = signs[(rewards > 0) & (np.abs(signs) == 1)]
        if paid.sum() < -3 * math.sqrt(len(paid)):
            raise ValueError(
                f"{source_of(trials)}A positive stimulus should call for {sides[1]!r}, but here it "
                f"is {sides[0]!r} that pays. Reverse the sign of 'stimulus'."
            )
        task._arrange(stimuli[np.isfinite(stimuli)], rewards, sides)
        return task

    def available(self) -> np.ndarray:
        offered = np.ones((len(self.states), 2), bool)
        offered[:FIRST_LEVEL, 1] = False
        return offered

    def choice_columns(self) -> Mapping[int, str]:
        return dict.fromkeys(range(FIRST_LEVEL, len(self.states)), "choice")

    def variables(self) -> dict[str, Any]:
        return {"stimuli": self.stimuli, "payoffs": self.payoffs, "edges": self.edges}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing:
            trial.stimulus = t.stimuli[integer(t.rng, len(t.stimuli))]
        return START

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if state == START:
            return READY, 0.0, ON_START
        if state == READY:
            level = FIRST_LEVEL
            for edge in t.edges:
                level += trial.stimulus > edge
            return level, 0.0, ON_CUE
        if t.drawing:
            is_right = uniform(t.rng) < 0.5 if trial.stimulus == 0 else trial.stimulus > 0
            trial.reward = t.payoffs[(action + t.now.session) % 2] if action == is_right else 0.0
        return END, trial.reward, ON_OUTCOME
