"""What a signal may follow without any learning: the regressors of the verdict's rival."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from neurorl.data.subjects import Subject
from neurorl.engine.tape import FIRST, NEXT_STATE, RESTART, STATE, Tape
from neurorl.observations.drift import fading_terms, place_in_session, residuals_from, span_of

MOST_INDICATORS = 100  # rarer labels share the offset
_RECENCY_RATES = (0.08, 0.2, 0.5)
_START_UP = (1.5, 5.0, 15.0)  # in trials: how long the start of a session may stay special


class Confounds(NamedTuple):
    """Groups of regressors, each an array of regressors x observations."""

    reward: np.ndarray  # one row: that of the trial
    curve: np.ndarray  # of a graded reward, beyond a straight line
    side: np.ndarray  # which option was chosen, and its products with reward
    history: np.ndarray  # switching and recent choices, and their products with reward
    previous: np.ndarray  # of the previous reward: its curve, and its product with reward
    time: np.ndarray  # the start of a session, and a response to reward that fades or is sated
    cells: np.ndarray  # an indicator for each cue, state and choice
    fading: np.ndarray  # the two polynomials in the place within the session; not a regressor
    mean_reward: np.ndarray  # one row: of the observation's cell, the expectation that stays fixed

    def rows(self, *without: str) -> np.ndarray:
        groups = [x for x in self._fields if x not in (*without, "fading", "mean_reward")]
        return np.vstack([getattr(self, name) for name in groups])


def confounds_at(subject: Subject, column: str, steps: np.ndarray) -> Confounds:
    """For those of a signal's observations that are at these steps."""
    observed, tape = subject.observed[column], subject.tape
    at = np.searchsorted(observed.step, steps)
    reward, previous = observed.reward[at], observed.covariates[0, at]
    place = place_in_session(observed.session, observed.position)[at]
    swing = reward - reward.mean()

    def times_reward(rows: np.ndarray) -> np.ndarray:
        return _beyond_a_line((rows - rows.mean(axis=1, keepdims=True)) * swing, reward)

    option, history = _history(tape, observed.step)
    # Options that come and go are cues. Their fixed values are expectations, and no confound.
    offers = subject.offered[subject.offered.sum(axis=1) > 1]
    has_sides = len(offers) and (offers == offers[0]).all()
    side = indicators(option[at]) if has_sides else np.zeros((0, len(at)))
    history = history[:, at] if np.ptp(option) else history[:0, at]
    start_up = np.exp(-place / np.array(_START_UP)[:, None])
    if subject.nuisance.drift in ("offset", "none"):  # the user says that a session is steady
        start_up = start_up[:0]
    fading = fading_terms(place)
    eaten = place_in_session(observed.session, np.cumsum(observed.reward) - observed.reward)[at]
    sated = _beyond_a_line((reward * eaten)[None], reward) if swing.any() else fading[:0]
    cell = cell_codes(tape, steps)
    mean_reward = (np.bincount(cell, reward) / np.bincount(cell))[cell]
    return Confounds(
        reward=reward[None],
        curve=_curve(reward),
        side=np.vstack([side, times_reward(side)]),
        history=np.vstack([history, times_reward(history[:1])]),
        previous=np.vstack([_curve(previous), times_reward(previous[None])]),
        time=np.vstack([start_up, times_reward(start_up[1:]), times_reward(fading), sated]),
        cells=indicators(cell),
        fading=fading,
        mean_reward=mean_reward[None],
    )


def indicators(codes: np.ndarray) -> np.ndarray:
    """A row of 0s and 1s for each code but the commonest."""
    labels, counts = np.unique(codes, return_counts=True)
    common = labels[np.argsort(-counts, kind="stable")][1 : MOST_INDICATORS + 1]
    return (codes == common[:, None]).astype(float)


def cell_codes(tape: Tape, steps: np.ndarray, with_choice: bool = True) -> np.ndarray:
    """Number the distinct situations at these steps: the states or cues, and what was chosen."""
    keys = [tape.state[steps], tape.next_state[steps]]
    if with_choice:
        keys += [tape.action[steps], _first_choices(tape)[tape.trial_of_step()[steps]]]
    coarse = _numbered(keys)
    if not tape.lengths.size:
        return coarse
    fine = _numbered([coarse, *(_feature_codes(tape, steps, x) for x in (STATE, NEXT_STATE))])
    return fine if fine.max() < len(steps) / 5 else coarse  # cells must recur to have a mean


def _numbered(keys: list[np.ndarray]) -> np.ndarray:
    code = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        labels, inverse = np.unique(key, return_inverse=True)
        code = np.unique(code * len(labels) + inverse, return_inverse=True)[1]
    return code


def _feature_codes(tape: Tape, steps: np.ndarray, which: int) -> np.ndarray:
    features = tape.features[steps, which].astype(np.int64)
    features[np.arange(features.shape[1]) >= tape.lengths[steps, which, None]] = -1
    return _numbered(list(features.T))


def _first_choices(tape: Tape) -> np.ndarray:
    """Of each trial; or where there is no choice, a code for the cue that opens it."""
    starts, first = tape.first_steps(), np.flatnonzero(tape.has(FIRST))
    if not len(first) and tape.lengths.size:
        return _feature_codes(tape, starts, NEXT_STATE)
    choice = np.zeros(len(starts), np.int64)
    choice[tape.trial_of_step()[first]] = tape.action[first]
    return choice


def _history(tape: Tape, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At these steps, the option; and as rows, whether it is a switch, and its recent share."""
    period = tape.trial_of_step()[steps]
    if np.all(np.diff(period) > 0):
        option, restarts = _first_choices(tape), tape.has(RESTART)[tape.first_steps()]
    else:  # a signal at every step
        option, restarts, period = tape.action.astype(np.int64), tape.has(RESTART), steps
    history = np.zeros((1 + len(_RECENCY_RATES), len(option)))
    history[0] = (option != np.roll(option, 1)) & ~restarts
    for label in np.unique(option)[:MOST_INDICATORS]:
        chosen = option == label
        for row, rate in enumerate(_RECENCY_RATES, start=1):
            history[row, chosen] = lfilter([0, rate], [1, rate - 1], chosen.astype(float))[chosen]
    return option[period], history[:, period]


def _curve(reward: np.ndarray) -> np.ndarray:
    """Rows that let a response bend with the reward's size."""
    levels = np.unique(reward)
    if len(levels) <= 2:
        return np.zeros((0, len(reward)))
    if len(levels) <= 8:
        bends = indicators(reward)
    else:
        knots = np.append(np.quantile(reward, [0.1, 0.3, 0.5, 0.7, 0.9]), 0.0)
        bends = np.vstack([np.maximum(reward - knots[:, None], 0) / reward.std(), reward == 0])
    return _beyond_a_line(bends, reward)


def _beyond_a_line(rows: np.ndarray, reward: np.ndarray) -> np.ndarray:
    """Less their straight line in reward, so that reward's own weight stays its average slope."""
    left = residuals_from(span_of(np.array([np.ones(len(reward)), reward - reward.mean()])), rows)
    return left[left.any(axis=1)]
