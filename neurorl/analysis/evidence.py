"""Regress one animal's signal on each expectation, beside a rival that has no learner.

Every question is about one weight. By the Frisch-Waugh-Lovell theorem that weight comes from the
signal and the expectation once the rival is projected out of both. So each rival is projected out
once, and then serves all the expectations.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from neurorl.data.order import changes
from neurorl.data.subjects import Subject
from neurorl.observations.confounds import confounds_at, indicators
from neurorl.observations.drift import centred, fading_terms, span_of
from neurorl.observations.segments import drift_of, segments_for

_N_BLOCKS, _SHORTEST_BLOCK = 20, 10
_CLEAR = 6.0  # a z-score
_ABSORBED = 1e-3  # of a regressor's variance; with less left than this, it has no weight


class Weight(NamedTuple):
    """Of each expectation in turn, as blocks x expectations. Summed over blocks:"""

    z: np.ndarray  # the weight over its standard error
    of_reward: np.ndarray  # reward's weight over the same error; at a cue, that of the value ahead
    unit: np.ndarray  # the z of a partial correlation of 1


class Evidence(NamedTuple):
    """The weights of the prediction, unless said otherwise."""

    error: Weight  # beside the rival
    no_previous: Weight  # beside a rival without the previous reward
    after_worse: Weight  # after the worse outcomes alone
    learnt: Weight  # beside a rival that also has a mean for each cue, state and choice
    learnt_ahead: Weight  # likewise, of the value that the event leads to
    rpe: Weight  # of the prediction error as one regressor


class _Rival(NamedTuple):
    basis: np.ndarray
    y: np.ndarray  # the signal's residuals
    on_reward: np.ndarray  # its product with any variable is reward's weight on that variable


class Regressions:
    """One animal's signal and its rivals.

    Where learning carries over sessions, the rival has each session's mean and a gain that drifts
    over days, unless `steady_sensor`.
    """

    def __init__(self, subject: Subject, column: str, steady_sensor: bool = False) -> None:
        self.signal = signal = segments_for(subject, column)
        self.paid = subject.tape.reward[signal.step]
        self.confounds = confounds_at(subject, column, signal.step)
        self.rewards_vary = not np.allclose(
            self.confounds.reward, self.confounds.mean_reward, atol=0
        )
        observed = subject.observed[column]
        self.session = observed.session[np.searchsorted(observed.step, signal.step)]
        self.over_days = (
            drift_of(subject, column) in ("shared", "none") and np.ptp(self.session) > 0
        )
        self._has_sensor = self.over_days and not steady_sensor
        self._has_previous = subject.nuisance.previous_reward
        self._first = self._block_starts()

    def _block_starts(self) -> np.ndarray:
        """Blocks are the units of a test within the animal. Across days, they are sessions."""
        opens, n = changes(self.session), len(self.session)
        if not (self.over_days and opens.sum() >= 4) and opens.sum() < _N_BLOCKS:
            n_blocks = max(min(_N_BLOCKS, n // _SHORTEST_BLOCK), 1)
            opens = changes(np.arange(n) * n_blocks // n)
        return np.flatnonzero(opens)

    def _rows(self, *without: str) -> np.ndarray:
        covariates = self.signal.covariates
        if "previous" in without and self._has_previous:
            covariates = covariates[1:]
        if not self._has_previous:
            without += ("previous",)
        rows = np.vstack([self.signal.without_drift(self.confounds.rows(*without)), covariates])
        if not self._has_sensor:
            return rows
        # A gain multiplies the whole response, with its mean.
        days = indicators(self.session)
        gains = np.vstack([days, legvander(centred(np.arange(len(self.session))), 4).T[1:]])
        return np.vstack([rows, days, (gains - gains.mean(axis=1, keepdims=True)) * self._pattern])

    @cached_property
    def _pattern(self) -> np.ndarray:
        """The mean response to each cue, choice and reward."""
        groups = self.confounds.cells, self.confounds.reward, self.confounds.curve
        basis = span_of(np.vstack([np.ones(len(self.session)), *groups]))
        return self.signal.response @ basis.T @ basis + self.signal.level

    @cached_property
    def _gain(self) -> np.ndarray:
        """How the contrast between better and worse rewards fades; or 1, if it is too faint."""
        n, confounds = len(self.session), self.confounds
        terms = np.vstack([np.ones(n), confounds.fading])
        if self.over_days:
            terms = np.vstack([terms, fading_terms(np.arange(n))])
        rows = self.signal.without_drift(terms * (confounds.reward - confounds.mean_reward))
        weights = np.linalg.lstsq(rows.T, self.signal.response)[0]
        if abs(weights[0]) * np.linalg.norm(rows[0]) < _CLEAR * self.signal.response.std():
            return terms[0]
        return np.maximum(weights @ terms / weights[0], 0.1)

    def _rival(self, *without: str) -> _Rival:
        basis = span_of(self._rows("reward", *without))
        reward = self._left(self.confounds.reward, basis)[0]
        if "reward" in without or not reward.any():
            on_reward = np.full(len(reward), np.nan)
        else:
            basis = np.vstack([basis, reward / np.linalg.norm(reward)])
            on_reward = reward / (reward @ reward)
        return _Rival(
            basis, self.signal.response - self.signal.response @ basis.T @ basis, on_reward
        )

    def _left(
        self, rows: np.ndarray, basis: np.ndarray, flat: np.ndarray | None = None
    ) -> np.ndarray:
        """What the drift and a rival leave of each row. `flat` is the rows without their drift."""
        flat = self.signal.without_drift(rows) if flat is None else flat
        left = flat - flat @ basis.T @ basis
        floor = _ABSORBED * rows.var(axis=1) + 1e-20 * rows.mean(axis=1) ** 2
        left[_dots(left, left) <= floor * rows.shape[1]] = 0
        return left

    def _weight(self, x: np.ndarray, rival: _Rival, of_reward: np.ndarray | None = None) -> Weight:
        dof = max(self.signal.dof - len(rival.basis), 1)
        xy, xx = (np.add.reduceat(x * other, self._first, axis=1).T for other in (rival.y, x))
        length = np.sqrt(xx.sum(axis=0))
        per_error = _over(np.ones(len(x)), length * np.sqrt(rival.y @ rival.y / dof))
        gain = np.nan if of_reward is None else of_reward
        return Weight(xy * per_error, gain * xx * per_error, np.sqrt(dof) * _over(xx, length**2))

    def evidence(self, outputs: Iterable[np.ndarray], at_reward: bool) -> Evidence:
        """For the fixed expectation, and then for each family's `Replayer.outputs`."""
        # At a cue, what differs between cues is value; an error must be subtracted beyond that.
        usual = ("cells",) if at_reward else ()
        rivals = {
            "error": self._rival(*usual),
            "no_previous": self._rival("previous", *usual),
            "learnt": self._rival(),
            "rpe": self._rival("reward", "cells"),
        }
        fixed = self.confounds.mean_reward * at_reward
        # The fixed expectation may be all side. That bars a "yes", but must bar a "no" too.
        loose = rivals | {"no_previous": self._rival("previous", "side", *usual)}
        parts = [self._family(fixed, self.paid - fixed, loose, at_reward)]
        known: dict[bytes, Evidence] = {}
        for prediction, rpe in outputs:
            key = prediction[:, -50:].tobytes() + rpe.sum(axis=1).tobytes()
            if key not in known:  # several learners often make the same predictions
                known[key] = self._family(prediction, rpe, rivals, at_reward)
            parts.append(known[key])
        return Evidence._make(_side_by_side(weights) for weights in zip(*parts, strict=True))

    def _family(
        self, prediction: np.ndarray, rpe: np.ndarray, rivals: dict[str, _Rival], at_reward: bool
    ) -> Evidence:
        ahead = rpe + prediction - self.paid
        ahead[np.ptp(ahead, axis=1) <= 1e-9 * np.abs(rpe).max(axis=1)] = 0
        flat, flat_ahead = (self.signal.without_drift(rows) for rows in (prediction, ahead))

        def subtracted(rival: _Rival) -> tuple[np.ndarray, Weight]:
            x = self._left(prediction, rival.basis, flat)
            value = self._left(ahead, rival.basis, flat_ahead) if ahead.any() else ahead
            on_value = _over(_dots(x, value), _dots(value, value))
            apart = _unless_absorbed(x - on_value[:, None] * value, x)
            weight = _over(apart @ rival.y, _dots(apart, apart))
            gain = _over(value @ rival.y, _dots(value, value)) - weight * on_value
            if at_reward:
                left = self.signal.response - weight[:, None] * flat - gain[:, None] * flat_ahead
                gain = left @ rival.on_reward
            return apart, self._weight(apart, rival, gain)

        x, error = subtracted(rivals["error"])
        worse = self.paid < self.paid.mean()
        centre = prediction[:, worse].mean(axis=1, keepdims=True) if worse.any() else 0.0
        # The slope after worse outcomes, beside one after the better.
        split = self._left((prediction - centre) * worse, rivals["error"].basis)
        better = x - split
        on_better = _over(_dots(split, better), _dots(better, better))
        split = _unless_absorbed(split - on_better[:, None] * better, split)
        learnt = rivals["learnt"]
        return Evidence(
            error=error,
            no_previous=subtracted(rivals["no_previous"])[1],
            after_worse=self._weight(split, rivals["error"]),
            learnt=self._weight(self._left(prediction, learnt.basis, flat), learnt),
            learnt_ahead=self._weight(self._left(ahead, learnt.basis, flat_ahead), learnt),
            rpe=self._weight(self._left(self._gain * rpe, rivals["rpe"].basis), rivals["rpe"]),
        )

    def reward_weight(self) -> Weight:
        rival = self._rival("reward", "cells")
        return self._weight(self._left(self.confounds.reward, rival.basis), rival)

    def trends(self) -> np.ndarray:
        """Blocks x (the response's gain, its mean): evidence that each rises over the days."""
        rival, day = self._rival(), centred(self.session)
        rows = np.array([(day - day.mean()) * self._pattern, day])
        return self._weight(self._left(rows, rival.basis), rival).z


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the bottom is."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _unless_absorbed(left: np.ndarray, before: np.ndarray) -> np.ndarray:
    return left * (_dots(left, left) > _ABSORBED * _dots(before, before))[:, None]


def _side_by_side(weights: Sequence[Weight]) -> Weight:
    return Weight._make(np.hstack(field) for field in zip(*weights, strict=True))
