"""What a fit maximises: the choices' log-likelihood, the signals', and the log prior."""

import math
from typing import NamedTuple

import numpy as np

from neurorl.engine.bundle import call
from neurorl.fitting.priors import log_prior
from neurorl.fitting.space import from_cube
from neurorl.readouts.likelihood import add_signal
from neurorl.readouts.signals import Signals


class Problem(NamedTuple):
    """An agent with a tape in place, seen as plain arrays, and what it is fitted to."""

    kernel: int
    agent: int
    n_steps: int
    slots: np.ndarray  # of the free parameters in `values`
    values: np.ndarray
    loglik: np.ndarray
    information: np.ndarray
    outputs: np.ndarray
    bounds: np.ndarray
    priors: np.ndarray
    choice_weight: float
    readout: np.ndarray
    signed: bool
    signals: Signals
    design: np.ndarray


class Point(NamedTuple):
    """A place in the unit cube, with the objective's gradient and information there."""

    place: np.ndarray
    gradient: np.ndarray
    information: np.ndarray


def new_point(n_free: int) -> Point:
    return Point(np.zeros(n_free), np.zeros(n_free), np.zeros((n_free, n_free)))


def evaluate(problem: Problem, point: Point) -> float:
    """The objective at `point.place`, or -inf where it is not finite. Fills in the point."""
    place, gradient, information = point
    n_free, weight = len(place), problem.choice_weight
    for k in range(n_free):
        problem.values[problem.slots[k], 0] = from_cube(problem.bounds, k, place[k])[0]
    call(problem.kernel, problem.agent, 0, problem.n_steps)
    total = weight * problem.loglik[0]
    for k in range(n_free):
        gradient[k] = weight * problem.loglik[1 + k]
        for j in range(n_free):
            information[k, j] = weight * problem.information[k, j]
    for k in range(len(problem.signals.first_stretch) - 1):
        total += add_signal(
            problem.outputs,
            problem.readout,
            problem.signed,
            problem.signals,
            k,
            problem.design,
            gradient,
            information,
        )

    size = 0.0
    for k in range(n_free):
        x, stretch = from_cube(problem.bounds, k, place[k])
        density, slope, curvature = log_prior(problem.priors, k, x)
        total += density
        gradient[k] = (gradient[k] + slope) * stretch
        information[k, k] += curvature
        for j in range(n_free):
            information[k, j] *= stretch
            information[j, k] *= stretch
        size += abs(gradient[k]) + abs(information[k, k])
    return total if math.isfinite(total) and math.isfinite(size) else -math.inf
