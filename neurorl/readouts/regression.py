"""Least squares of a signal on a model's regressors, inside a fit and on held-out data.

A design is one array with a row for each variable: the model's regressors, the first of them times
the two fading terms, the covariates, the response, and inside a fit the response's derivatives.
"""

import math
from typing import NamedTuple

import numpy as np

from neurorl.engine.compiler import compiled
from neurorl.readouts.signals import Signals

_NEGLIGIBLE = 1e-12  # of a variable's sum of squares; what is left below this is rounding


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


def _remove_drift(row: np.ndarray, signals: Signals, k: int) -> None:
    stretches = range(signals.first_stretch[k], signals.first_stretch[k + 1])
    origin = signals.first[stretches.start]
    for stretch in stretches:
        start, stop = signals.first[stretch], signals.first[stretch + 1]
        part = row[start - origin : stop - origin]
        for term in range(signals.n_terms[stretch]):
            drift = signals.basis[term, start:stop]
            amount = _dot(drift, part)
            for i in range(len(part)):
                part[i] -= amount * drift[i]


def _complete(design: np.ndarray, n_own: int, signals: Signals, k: int) -> np.ndarray:
    """Fill in the rows that follow the model's own, and return each row's raw sum of squares."""
    origin, n = signals.first[signals.first_stretch[k]], design.shape[1]
    sizes = np.empty(n_own + 2 + len(signals.covariates) + 1)
    for row in range(n_own, len(sizes)):
        target = design[row]
        if row < n_own + 2:
            first, fading = design[0], signals.fading[row - n_own, origin:]
            for i in range(n):
                target[i] = first[i] * fading[i]
        else:
            last = row == len(sizes) - 1
            source = (signals.response if last else signals.covariates[row - n_own - 2])[origin:]
            for i in range(n):
                target[i] = source[i]
    for row in range(len(sizes)):
        sizes[row] = _dot(design[row], design[row])
        if row < n_own + 2:
            _remove_drift(design[row], signals, k)
    return sizes


def _add_products(products: np.ndarray, design: np.ndarray, start: int, stop: int) -> None:
    for row in range(start, stop):
        for other in range(row + 1):
            products[row, other] = products[other, row] = _dot(design[row], design[other])


def _eliminate(
    products: np.ndarray, sizes: np.ndarray, signed: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Gauss-Jordan elimination of the regressors: what is left, their weights, and their rank.

    A regressor that the others explain gets no weight. The first comes last, so that with `signed`
    it can be left out if its weight would be negative.
    """
    left, y, rank = products.copy(), len(sizes) - 1, 0
    weights = np.zeros(y)
    for pivot in range(y - 1, -1, -1):
        if not left[pivot, pivot] > _NEGLIGIBLE * sizes[pivot]:
            continue
        rank += 1
        if signed and pivot == 0 and left[0, y] < 0:
            continue
        for row in range(len(left)):
            if row != pivot:
                factor = left[row, pivot] / left[pivot, pivot]
                for column in range(len(left)):
                    left[row, column] -= factor * left[pivot, column]
        weights[pivot] = 1.0
    for row in range(y):
        if weights[row]:
            weights[row] = left[row, y] / left[row, row]
    return left, weights, rank


def _read_out(row: np.ndarray, outputs: np.ndarray, mix: np.ndarray, steps: np.ndarray) -> None:
    for output in range(len(mix)):
        if mix[output]:
            for i in range(len(row)):
                row[i] += mix[output] * outputs[output, steps[i], 0]


def add_signal(
    outputs: np.ndarray,
    readout: np.ndarray,
    signed: bool,
    signals: Signals,
    k: int,
    gradient: np.ndarray,
    information: np.ndarray,
) -> float:
    """Signal k's log-likelihood, -½ d ln(RSS / d), with the weights at their best.

    `outputs` is the learner's outputs x steps x (value, partial derivatives). The gradient and the
    Gauss-Newton information, less what the weights can absorb, are added to those given.
    """
    low, high = signals.first_stretch[k], signals.first_stretch[k + 1]
    origin, n_own, n_free = signals.first[low], len(readout), len(gradient)
    n, y = signals.first[high] - origin, n_own + 2 + len(signals.covariates)
    freedom, steps = n, signals.step[origin:]
    for stretch in range(low, high):
        freedom -= signals.n_terms[stretch]
    if freedom <= y:
        return 0.0
    design, products = np.zeros((y + 1 + n_free, n)), np.zeros((y + 1 + n_free, y + 1 + n_free))
    for row in range(n_own):
        _read_out(design[row], outputs, readout[row], steps)
    sizes = _complete(design, n_own, signals, k)
    _add_products(products, design, 0, y + 1)
    weights = _eliminate(products, sizes, signed)[1]

    linear, quadratic = signals.fading[0, origin:], signals.fading[1, origin:]
    for output in range(readout.shape[1]):
        steady, first = 0.0, readout[0, output]
        for row in range(n_own):
            steady += weights[row] * readout[row, output]
        if steady or first:
            for i in range(n):
                fading = weights[n_own] * linear[i] + weights[n_own + 1] * quadratic[i]
                gain, step = steady + first * fading, steps[i]
                for lane in range(n_free):
                    design[y + 1 + lane, i] += gain * outputs[output, step, 1 + lane]
    for lane in range(n_free):
        _remove_drift(design[y + 1 + lane], signals, k)
    _add_products(products, design, y + 1, len(design))
    left = _eliminate(products, sizes, signed)[0]
    precision = freedom / (max(left[y, y], 0.0) + _NEGLIGIBLE * freedom)
    for lane in range(n_free):
        gradient[lane] += precision * left[y + 1 + lane, y]
        for other in range(n_free):
            information[lane, other] += precision * left[y + 1 + lane, y + 1 + other]
    return 0.5 * freedom * math.log(precision)


_complete_design = compiled("the signal's regressors")(_complete)
_solve = compiled("the signal's regression")(_eliminate)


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
        self._sizes = _complete_design(self.rows, len(own), signal, 0)
        self._signal, self._signed, self._n_own = signal, signed, len(own)

    def _part(self, stretches: np.ndarray) -> tuple[np.ndarray, int]:
        sizes = np.diff(self._signal.first)
        freedom = int((sizes - self._signal.n_terms)[stretches].sum())
        return self.rows.compress(np.repeat(stretches, sizes), axis=1), freedom

    def fit(self, stretches: np.ndarray) -> Regression:
        rows, freedom = self._part(stretches)
        left, weights, rank = _solve(rows @ rows.T, self._sizes, self._signed)
        rss = max(left[-1, -1], 0.0) + _NEGLIGIBLE * freedom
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
