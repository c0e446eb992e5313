import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurorl._checks import Label, require_count, require_known, source_of
from neurorl.data.labels import BIN_IT, few_labels, option_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer, uniform
from neurorl.engine.tape import RESTART, Tape
from neurorl.tasks.episodic import MAX_STATES
from neurorl.tasks.schedules import as_probabilities, drift

START, CUE, OUTCOME = 0, 0, 1
FEWEST_VISITS, FEW_STATES, MOST_STATES, MOST_ARMS = 3, 20, 1000, 1000
_MORE_STATES = "If they are all states, say so with --states N, or task('bandit', n_states=N)."


class Bandit(Task):
    """A state is shown (event `cue`), then an arm is chosen and pays (event `outcome`).

    n_arms, n_states: by default the shape of `probabilities`, else 2 and 1. A table that is read
        brings its own states; `n_states` is needed only if they are very many or seldom recur.
    probabilities: of a reward of 1, for each arm or states x arms. By default 0.8 for arm k in
        state k, and 0.2 for the others.
    schedule: "fixed"; "reversing", where every `block` trials each arm's probability passes to the
        next arm; or "drifting", a random walk with steps of `drift_sd` within 0 and 1.

    Simulations add the column `best`, the arm most likely to pay.
    """

    name = "bandit"
    events = ("cue", "outcome")
    max_steps = 2

    def __init__(
        self,
        n_arms: int | None = None,
        n_states: int | None = None,
        probabilities: ArrayLike | None = None,
        schedule: str = "reversing",
        block: int = 50,
        drift_sd: float = 0.05,
    ) -> None:
        shape = (1, 2) if probabilities is None else np.atleast_2d(probabilities).shape
        self.n_states = n_states = require_count(
            "n_states", shape[0] if n_states is None else n_states, most=MAX_STATES
        )
        self.n_actions = require_count(
            "n_arms", shape[1] if n_arms is None else n_arms, 2, MOST_ARMS
        )
        if probabilities is None:
            favoured = np.arange(n_states)[:, None] % self.n_actions == np.arange(self.n_actions)
            probabilities = np.where(favoured, 0.8, 0.2)
        elif shape not in {(1, self.n_actions), (n_states, self.n_actions)}:
            raise ValueError(
                f"probabilities must be {n_states} states x {self.n_actions} arms; got {shape}."
            )
        self.probabilities = np.atleast_2d(as_probabilities("probabilities", probabilities))
        self.schedule = require_known("schedule", schedule, ["fixed", "reversing", "drifting"])
        self.block, self.drift_sd = require_count("block", block), float(drift_sd)
        self._label(list(range(n_states)), list(range(self.n_actions)), n_states > 1)

    def _label(self, states: list[Label], arms: list[Label], has_states: bool) -> None:
        self.states = ["start", *states]
        self.columns = {
            "state": Column(states, read=has_states, shown=has_states),
            "choice": Column(arms),
            "reward": Column(),
            "best": Column(arms, read=False),
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        remedy = "If the task has more arms, say so with --arms N, or task('bandit', n_arms=N)."
        arms = option_labels(trials["choice"], self.n_actions, remedy)
        most = max(MOST_STATES, self.n_states)
        states = (
            few_labels(trials["state"], most, _MORE_STATES) if "state" in trials.columns else [0]
        )
        task = copy.copy(self)
        task._label(states, arms, "state" in trials.columns)
        return task

    def check_steps(self, trials: pd.DataFrame, tape: Tape) -> None:
        if (n_states := len(self.states) - 1) <= max(FEW_STATES, self.n_states):
            return
        restart = np.cumsum(tape.has(RESTART)[tape.first_steps()])
        met = restart * len(self.states) + tape.state[tape.state != START]
        if (visits := len(met) / len(np.unique(met))) < FEWEST_VISITS:
            raise ValueError(
                f"{source_of(trials)}Column 'state' has {n_states:,} distinct values, each met "
                f"{visits:.1f} times before learning restarts, and nothing is learnt about a state "
                f"that does not recur. {BIN_IT} {_MORE_STATES}"
            )

    def available(self) -> np.ndarray:
        offered = super().available()
        offered[START, 1:] = False
        return offered

    def variables(self) -> dict[str, Any]:
        return {
            "chances": np.resize(self.probabilities, (len(self.states) - 1, self.n_actions)),
            "block": self.block * (self.schedule == "reversing"),
            "drift_sd": self.drift_sd * (self.schedule == "drifting"),
            "next_reversal": np.array([self.block]),
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing and t.block and t.now.trial == t.next_reversal[0]:
            t.next_reversal[0] += t.block
            for state in range(t.chances.shape[0]):
                for arm in range(1, t.chances.shape[1]):
                    passed = t.chances[state, arm]
                    t.chances[state, arm], t.chances[state, 0] = t.chances[state, 0], passed
        if t.drawing and t.drift_sd and t.now.trial:
            drift(t.rng, t.chances, t.drift_sd, 0.0, 1.0)
        return START

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if state == START:
            if t.drawing:
                trial.state = integer(t.rng, t.chances.shape[0])
            return 1 + trial.state, 0.0, CUE
        if t.drawing:
            trial.reward = uniform(t.rng) < t.chances[trial.state, action]
            trial.best = 0
            for arm in range(1, t.chances.shape[1]):
                if t.chances[trial.state, arm] > t.chances[trial.state, trial.best]:
                    trial.best = arm
        return END, trial.reward, OUTCOME
