"""Rivals for the choices that have the learners' habits, and learn no values."""

from functools import cached_property
from math import inf

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine import (
    Array,
    Learner,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Step,
    feature,
    n_features,
)
from neurorl.engine.tape import STATE
from neurorl.fitting.candidates import Candidate, Score
from neurorl.fitting.likelihood import Likelihood
from neurorl.fitting.optimiser import maximise
from neurorl.fitting.study import Study
from neurorl.observations.choices import CHOICES

_WEIGHT = Parameter(0.0, -10.0, 10.0, free=False, limits=(-inf, inf))
TRIAL, LATEST = range(2)  # what `win_stay` remembers: the trial's first choice, and a later one


def _row(state: State) -> int:
    return feature(state, 0) if n_features(state) else 0


class Heuristic(Learner):
    """Fixed preferences for each state, and win-stay/lose-shift after the last trial or visit.

    `typical` holds the mean and SD of a trial's reward. A win is a reward above that mean.
    """

    name = "heuristic"
    parameters = {
        "fixed": Parameter(1.0, -10.0, 10.0, free=False, limits=(-inf, inf)),
        "win_stay": Parameter(0.5, -10.0, 10.0, free=False, limits=(-inf, inf)),
        "size_stay": _WEIGHT,
        "state_stay": _WEIGHT,
        "state_win_stay": _WEIGHT,
    }
    arrays = {
        "logit": Array("states", "actions", dtype=float),
        "typical": Array(2, start=1.0, dtype=float),
        "last_action": Array("states", start=-1, dtype=int),
        "last_outcome": Array("states", dtype=float),
        "rows": Array(2, start=-1, dtype=int),  # of this trial's first and latest choices
        "last_trial": Array(3, start=-1, dtype=float),  # its first choice, outcome and size
        "earned": Array(dtype=float),
        "remembers": Array(start=1, dtype=int),  # at 0, only the fixed preferences count
    }

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        row = _row(state)
        repeats_trial = (m.rows[TRIAL] < 0) * (action == m.last_trial[0])
        repeats_visit = action == m.last_action[row]
        return (
            p.fixed * m.logit[row, action]
            + repeats_trial * (p.win_stay * m.last_trial[1] + p.size_stay * m.last_trial[2])
            + repeats_visit * (p.state_stay + p.state_win_stay * m.last_outcome[row])
        )

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        if not m.remembers[0]:
            return 0.0, 0.0
        m.earned[0] += step.reward
        if len(step.options) > 1:
            which = TRIAL if m.rows[TRIAL] < 0 else LATEST
            m.rows[which] = _row(step.state)
            m.last_action[m.rows[which]] = step.action
            if which == TRIAL:
                m.last_trial[0] = step.action
        if step.terminal or step.truncated:
            size = (m.earned[0] - m.typical[0]) / m.typical[1]
            m.last_trial[1], m.last_trial[2] = 1.0 if size > 0 else -1.0, size
            for which in range(2):
                if m.rows[which] >= 0:
                    m.last_outcome[m.rows[which]] = m.last_trial[1]
                m.rows[which] = -1
            m.earned[0] = 0.0
        return 0.0, 0.0


def choice_rows(subject: Subject) -> np.ndarray:
    """For each step, the row of a table that its state has."""
    tape = subject.tape
    if not tape.lengths.size:
        return tape.state.astype(np.int64)
    return np.where(tape.lengths[:, STATE] > 0, tape.features[:, STATE, 0], 0).astype(np.int64)


def fixed_logits(train: Subject, n_rows: int) -> np.ndarray:
    """Rows x actions: log odds of the training choices, shrunk by as much as chance explains."""
    tape, n_actions = train.tape, train.offered.shape[1]
    cells = choice_rows(train)[train.counted] * n_actions
    counts = np.bincount(cells + tape.action[train.counted], minlength=n_rows * n_actions)
    counts = counts.reshape(n_rows, n_actions)
    offered = train.offered[tape.state[train.counted]]
    expected = np.zeros(counts.shape)
    np.add.at(expected, cells // n_actions, offered / offered.sum(axis=1, keepdims=True))
    seen = expected > 0
    chi_squared = np.sum((counts - expected)[seen] ** 2 / expected[seen])
    dof = seen.sum() - seen.any(axis=1).sum()
    if chi_squared <= dof:
        return np.zeros(counts.shape)
    # The pseudo-counts of a Dirichlet prior with the spread that is seen beyond chance.
    prior = max(0.5, expected[seen].mean() * dof / (chi_squared - dof))
    return np.log((counts + prior) / (expected + prior))


class Habits(Candidate):
    """Habits that are blind to state and reward."""

    name = "habits"
    knows_state = knows_reward = False

    def set_up(self, study: Study) -> None:
        task, tape = study.data.task, study.data.tape
        n_states = task.n_features or int((task.available().sum(axis=1) > 1).sum())
        # All three rivals free the same weights, and so share one compiled loop. The weights of
        # what a rival does not know have no influence.
        free = ["win_stay"]
        # With one state and two options, the bias is the fixed policy.
        if n_states > 1 or task.n_actions > 2 or not study.options.habits:
            free += ["fixed"]
        if len(np.unique(tape.trial_rewards())) > 2:
            free += ["size_stay"]
        if n_states > 1:
            free += ["state_stay", "state_win_stay"]
        held = {name: 0.0 for name in Heuristic.parameters if name not in free}
        self.spec = study.rival_spec(Heuristic(), free, held)

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self.spec)

    def fit(self, train: Subject) -> None:
        initial, tape = self._likelihood.agent.layout.initial, train.tape
        initial["remembers"][:] = self.knows_reward
        if self.knows_state and "fixed" in self.spec.model.free:
            initial["logit"][:] = fixed_logits(train, len(initial["logit"]))
        if self.knows_reward:
            earned = tape.trial_rewards()
            initial["typical"][:] = earned.mean(), earned.std() or 1.0
        self.values = maximise(self._likelihood, train).values

    def score(self, test: Subject) -> dict[str, Score]:
        return {CHOICES: Score(self._likelihood.replay(test, self.values, keep=False))}


class FixedPolicy(Habits):
    """Those habits, and fixed preferences in each state."""

    name = "state"
    knows_state = True


class WinStay(FixedPolicy):
    """Those, and win-stay/lose-shift."""

    name = "win_stay"
    knows_reward = True
