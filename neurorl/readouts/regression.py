"""Least squares of a signal on a model's regressors, and its score on held-out stretches."""

from typing import NamedTuple

import numpy as np

from neurorl.engine.compiler import compiled
from neurorl.readouts.least_squares import NEGLIGIBLE, complete, eliminate
from neurorl.readouts.signals import Signals

_solve = compiled("the signal's regression")(eliminate)


@compiled("the signal's regressors")
def _complete_design(design: np.ndarray, n_own: int, signal: Signals) -> np.ndarray:
    sizes = np.zeros(len(design))
    for stretch in range(len(signal.start)):
        complete(design, sizes, n_own, signal, stretch)
    return sizes


class Regression(NamedTuple):
    weights: np.ndarray  # the model's own come first
    rss: float
    variance: float  # of the noise


class Design:
    """A model's regressors for one signal. With none, it is the baseline."""

    def __init__(self, signal: Signals, regressors: np.ndarray, signed: bool = False) -> None:
        own = regressors if len(regressors) else np.zeros((1, len(signal.step)))
        self.rows = np.zeros((len(own) + 2 + len(signal.covariates) + 1, len(signal.step)))
        self.rows[: len(own)] = own
        self._sizes = _complete_design(self.rows, len(own), signal)
        self._signal, self._signed, self._n_own = signal, signed, len(own)

    def _part(self, stretches: np.ndarray) -> tuple[np.ndarray, int]:
        freedom = int(self._signal.freedom[stretches].sum())
        if stretches.all():
            return self.rows, freedom
        return self.rows.compress(stretches.repeat(self._signal.length), axis=1), freedom

    def fit(self, stretches: np.ndarray) -> Regression:
        rows, freedom = self._part(stretches)
        left, weights, rank = _solve(rows @ rows.T, self._sizes, self._signed)
        rss = max(left[-1, -1], 0.0) + NEGLIGIBLE * freedom
        return Regression(weights, rss, rss / (freedom - rank) if freedom > rank else np.nan)

    def partial_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The response less what the covariates explain, and what the model's own terms do."""
        weights, own = self.fit(np.ones(len(self._signal.unit), bool)).weights, self._n_own + 2
        return self.rows[-1] - weights[own:] @ self.rows[own:-1], weights[:own] @ self.rows[:own]

    def held_out(self, train: np.ndarray) -> np.ndarray:
        """The other stretches' log-likelihood (less a constant), RSS and degrees of freedom."""
        weights, _, variance = self.fit(train)
        rows, freedom = self._part(~train)
        rss = np.sum((rows[-1] - weights @ rows[:-1]) ** 2)
        return np.array([-0.5 * (freedom * np.log(variance) + rss / variance), rss, freedom])
