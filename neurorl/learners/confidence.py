"""Values weighted by the confidence in a percept (Lak et al. 2017, 2020).

The percept of a stimulus s is σu, with u ~ N(s / σ, 1), and the belief that the right side pays is
Φ(u). The choice is the side of larger value, so right wins where u exceeds a boundary z. We never
see u. The choice's probability is therefore Φ(±(s / σ - z)), and the rule learns from the
confidence that is to be expected given the choice.
"""

import math

import numpy as np

from neurorl.engine import (
    Array,
    Learner,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Task,
    value,
)
from neurorl.engine.learner import StepWithInputs
from neurorl.engine.tape import Tape

LEFT, RIGHT = 0, 1
NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)
REACH = 6.0  # standard deviations over which the percept is integrated
LEAST = 0.001 / 1.8  # of `v_start`, below which no value falls
TINY = 1e-250


def _strongest(task: Task) -> float:
    if not hasattr(task, "strongest"):
        raise ValueError(
            f"confidence needs a signed stimulus, which the task {task.name} does not have. "
            "Give task='graded', and a table with stimulus, choice and reward."
        )
    if not 0.1 <= task.strongest <= 5:
        raise ValueError(
            f"The strongest stimulus is {task.strongest:g}, but `sigma` is searched for stimuli of "
            "up to about 1. Divide them by the strongest."
        )
    return task.strongest


class Confidence(Learner):
    """The choice is the side whose belief times value is larger, and all its noise is perceptual.

    The outcome's `prediction` is confidence times the chosen side's value, and `confidence` is a
    readout. At the cue, `rpe` is the value of the choice that follows, less the mean of the two
    choices' values at a confidence of a half.

    sigma: the noise of the percept, in the units of the stimulus.
    criterion: added to the boundary, in units of `sigma`. A positive one favours the left.
    lapse: the share of choices that are random.
    v_start: each side's value at first; by default midway between the task's rewards.
    four_weights: learn a value for each pair of true side and choice, as in 2017.
    sees_percept: the column `stimulus` holds the percept itself, as in a simulation of one's own.
    """

    name = "confidence"
    inputs = ["stimulus"]
    parameters = {
        "alpha": Parameter(0.2, knee=0.003),
        "sigma": Parameter(0.2, 0.02, 1.0, knee=0.02, limits=(1e-6, math.inf)),
        "criterion": Parameter(0.0, -2.0, 2.0, limits=(-math.inf, math.inf)),
        "lapse": Parameter(0.02, 0.0, 0.5, knee=0.02, limits=(0, 1)),
        "v_start": Parameter(1.0, 0.01, 3.0, free=False, unit=1),
    }
    settings = {"four_weights": False, "sees_percept": False}
    arrays = {
        "w": Array(2, 2),  # the side that pays x the choice
        "stimulus": Array(start=_strongest, dtype=float),
        "boundary": Array(),
        "confidence": Array(emit=True),
    }

    def cautions(self, task: Task, tape: Tape | None) -> list[str]:
        _strongest(task)
        return []

    @staticmethod
    def start(p: Params, m: Memory) -> None:
        m.w[LEFT, LEFT] = m.w[RIGHT, RIGHT] = p.v_start

    @staticmethod
    def plan(p: Params, m: Memory, state: State, options: np.ndarray) -> None:
        least = LEAST * p.v_start
        left = max(m.w[LEFT, LEFT] - m.w[LEFT, RIGHT], least)
        right = max(m.w[RIGHT, RIGHT] - m.w[RIGHT, LEFT], least)
        m.boundary[0] = normal_quantile(left / (left + right)) + p.criterion

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        side = 2 * action - 1
        meant = normal_cdf(side * (m.stimulus[0] / p.sigma - m.boundary[0]))
        return math.log((1 - p.lapse) * meant + p.lapse / 2 + TINY)

    @staticmethod
    def learn(p: Params, m: Memory, step: StepWithInputs) -> tuple[Number, Number]:
        if len(step.next_options) > 1:  # the cue
            m.confidence[0] = _confidence(p, m, 2 * step.next_action - 1)
            prediction = (m.w[0, 0] + m.w[0, 1] + m.w[1, 0] + m.w[1, 1]) / 4
            return prediction, _chosen_value(m, step.next_action) - prediction
        if len(step.options) == 1:  # before it
            m.stimulus[0], m.confidence[0] = step.stimulus, 0.5
            return 0.0, 0.0
        chosen, prediction = step.action, _chosen_value(m, step.action)
        rpe = step.reward - prediction
        if p.four_weights:
            m.w[chosen, chosen] += p.alpha * rpe * m.confidence[0]
            m.w[1 - chosen, chosen] += p.alpha * rpe * (1 - m.confidence[0])
        else:
            m.w[chosen, chosen] = max(m.w[chosen, chosen] + p.alpha * rpe, LEAST * p.v_start)
        return prediction, rpe


def _chosen_value(m: Memory, chosen: int) -> Number:
    confidence = m.confidence[0]
    return confidence * m.w[chosen, chosen] + (1 - confidence) * m.w[1 - chosen, chosen]


def _confidence(p: Params, m: Memory, side: int) -> Number:
    """The belief in the chosen side (-1 or 1), averaged over the percepts and lapses behind it."""
    mean, boundary = side * m.stimulus[0] / p.sigma, side * m.boundary[0]
    if p.sees_percept:
        return normal_cdf(mean)
    meant = (1 - p.lapse) * belief_beyond(mean, boundary)
    lapsed = p.lapse / 2 * normal_cdf(mean / math.sqrt(2))
    chance = (1 - p.lapse) * normal_cdf(mean - boundary) + p.lapse / 2
    return (meant + lapsed + TINY / 2) / (chance + TINY)


def belief_beyond(mean: Number, boundary: Number) -> Number:
    """∫ Φ(u)·φ(u - mean) du from the boundary on, by Gauss-Legendre quadrature."""
    low, high = max(boundary, mean - REACH), max(boundary, mean) + REACH
    total = 0.0
    for k in range(len(NODES)):
        u = (low + high + (high - low) * NODES[k]) / 2
        total += WEIGHTS[k] * normal_cdf(u) * math.exp(-0.5 * (u - mean) * (u - mean))
    return total * (high - low) / (2 * math.sqrt(2 * math.pi))


def normal_cdf(x: Number) -> Number:
    return 0.5 * math.erfc(-x / math.sqrt(2))


def normal_quantile(chance: Number) -> Number:
    """By Newton's method, whose last step also carries the gradient."""
    tail = min(value(chance), 1 - value(chance))
    z = -math.sqrt(-math.pi / 2 * math.log(4 * tail * (1 - tail)))  # Pólya's approximation
    for _ in range(3):  # on the logarithm, which is nearly straight in the tail
        below = normal_cdf(z)
        z += math.log(tail / below) * below / _normal_density(z)
    z = z if chance < 0.5 else -z
    return z + (chance - normal_cdf(z)) / _normal_density(z)


def _normal_density(x: float) -> float:
    return math.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
