"""A signal's part in the objective of a fit."""

import math

import numpy as np

from neurorl.readouts.least_squares import (
    NEGLIGIBLE,
    add_products,
    complete,
    eliminate,
    remove_drift,
)
from neurorl.readouts.signals import Signals, in_blocks


def room_for(signals: Signals, n_regressors: int, n_free: int) -> np.ndarray:
    """The design that `add_signal` works in."""
    n_rows = n_regressors + 2 + len(signals.covariates) + 1 + n_free
    return np.zeros((in_blocks(n_rows), len(signals.step)))


def _read_out(row: np.ndarray, outputs: np.ndarray, mix: np.ndarray, steps: np.ndarray) -> None:
    for i in range(len(row)):
        row[i] = 0.0
    for output in range(len(mix)):
        share = mix[output]
        if share:
            for i in range(len(row)):
                row[i] += share * outputs[output, steps[i], 0]


def add_signal(
    outputs: np.ndarray,
    readout: np.ndarray,
    signed: bool,
    signals: Signals,
    k: int,
    design: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
) -> float:
    """Signal k's log-likelihood, -½ d ln(RSS / d), with the weights at their best.

    `outputs` is the learner's outputs x steps x (value, partial derivatives). The gradient and the
    Gauss-Newton information, less what the weights can absorb, are added to those given.
    """
    low, high = signals.first_stretch[k], signals.first_stretch[k + 1]
    n_own, n_free, freedom = len(readout), len(gradient), 0
    y = n_own + 2 + len(signals.covariates)
    products, sizes = np.zeros((y + 1 + n_free, y + 1 + n_free)), np.zeros(y + 1)
    for stretch in range(low, high):
        start, stop = signals.start[stretch], signals.start[stretch] + signals.length[stretch]
        for row in range(n_own):
            _read_out(design[row, start:stop], outputs, readout[row], signals.step[start:])
        complete(design, sizes, n_own, signals, stretch)
        add_products(products, design, 0, y, start, stop)
        freedom += stop - start - signals.n_terms[stretch]
    if freedom <= y:
        return 0.0
    weights = eliminate(products, sizes, signed)[1]

    for stretch in range(low, high):
        start, n, column = signals.start[stretch], signals.length[stretch], signals.column[stretch]
        for lane in range(n_free):
            slope = design[y + 1 + lane, start : start + n]
            _differentiate(
                slope, outputs, readout, weights, signals.fading, column, signals.step[start:], lane
            )
            remove_drift(slope, signals.basis, column, signals.n_terms[stretch])
        add_products(products, design, y + 1, y + n_free, start, start + n)
    left = eliminate(products, sizes, signed)[0]
    precision = freedom / (max(left[y, y], 0.0) + NEGLIGIBLE * freedom)
    for lane in range(n_free):
        gradient[lane] += precision * left[y + 1 + lane, y]
        for other in range(n_free):
            information[lane, other] += precision * left[y + 1 + lane, y + 1 + other]
    return 0.5 * freedom * math.log(precision)


def _differentiate(
    slope: np.ndarray,
    outputs: np.ndarray,
    readout: np.ndarray,
    weights: np.ndarray,
    fading: np.ndarray,
    column: int,
    steps: np.ndarray,
    lane: int,
) -> None:
    """The fitted response's derivative in one parameter, with the weights held."""
    n_own, linear, quadratic = len(readout), fading[0, column:], fading[1, column:]
    for i in range(len(slope)):
        slope[i] = 0.0
    for output in range(readout.shape[1]):
        steady, first = 0.0, readout[0, output]
        for row in range(n_own):
            steady += weights[row] * readout[row, output]
        on_linear, on_quadratic = first * weights[n_own], first * weights[n_own + 1]
        if steady or first:
            for i in range(len(slope)):
                gain = steady + on_linear * linear[i] + on_quadratic * quadratic[i]
                slope[i] += gain * outputs[output, steps[i], 1 + lane]
