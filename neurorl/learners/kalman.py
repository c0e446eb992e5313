"""Learners whose rate follows their own uncertainty."""

import math

from neurorl.engine import (
    Array,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Step,
    Task,
    best,
    feature,
    n_features,
    weight,
)
from neurorl.learners.action_values import ActionValueLearner

MOST_WEIGHTS = 1000


def _n_weights(task: Task) -> int:
    if (n := task.n_rows * task.n_actions) > MOST_WEIGHTS:
        raise ValueError(
            f"kalman keeps a covariance of all {n:,} values of {task.name}; the limit is "
            f"{MOST_WEIGHTS:,}. Use fewer states, or volatile_kalman."
        )
    return n


class Kalman(ActionValueLearner):
    """The Kalman filter over all values at once, with their covariance Σ (Gershman 2015).

    For features h the gain is Σh / (hᵀΣh + 1). On a task without choices h = x - γx′, which is
    Kalman TD, or with `gamma` 0 the Kalman form of Rescorla-Wagner. With choices h = x, and the
    observation is reward + γ·max Q′. The readout `gain` is that of the present state.

    diffusion: the variance that each value gains in a trial, relative to the observations' noise.
    prior_variance: likewise, at the start.
    """

    name = "kalman"
    parameters = {
        "diffusion": Parameter(0.01, 1e-5, 10.0, knee=1e-5, limits=(0, math.inf)),
        "prior_variance": Parameter(1.0, 0.01, 100.0, knee=0.01, limits=(0, math.inf)),
    }
    arrays = {
        **ActionValueLearner.arrays,
        "covariance": Array(_n_weights, _n_weights),
        "spread": Array(_n_weights),  # Σh
        "gain": Array(emit=True),
    }

    @staticmethod
    def start(p: Params, m: Memory) -> None:
        for i in range(len(m.spread)):
            m.covariance[i, i] = p.prior_variance + p.diffusion

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, (n_rows, n_actions) = m.q[step.state, step.action], m.q.shape
        rpe = step.reward + p.gamma * best(m.q, step.next_state, step.next_options) - prediction
        m.gain[0] = 0.0
        # Between trials nothing was predicted, so a cue's onset says nothing about its value.
        if n_features(step.state) > 0 and feature(step.state, 0) < n_rows - 1:
            ahead = p.gamma * (n_actions == 1 and not step.terminal)
            for i in range(len(m.spread)):
                m.spread[i] = _along(m.covariance[i], step.state, step.action, n_actions)
                m.spread[i] -= ahead * _along(m.covariance[i], step.next_state, 0, n_actions)
            own = _along(m.spread, step.state, step.action, n_actions)
            variance = 1 + own - ahead * _along(m.spread, step.next_state, 0, n_actions)
            m.gain[0] = own / variance
            for i in range(len(m.spread)):
                gain = m.spread[i] / variance
                m.q[i // n_actions, i % n_actions] += gain * rpe
                for j in range(len(m.spread)):
                    m.covariance[i, j] -= gain * m.spread[j]
        if step.terminal or step.truncated:
            for i in range(len(m.spread)):
                m.covariance[i, i] += p.diffusion
        return prediction, rpe


def _along(vector: Memory, state: State, action: int, n_actions: int) -> Number:
    """The vector's product with a state's features. The state between trials has none."""
    total = 0.0
    for k in range(n_features(state)):
        i = feature(state, k) * n_actions + action
        if i < len(vector):
            total += weight(state, k) * vector[i]
    return total


def _variance(name: str) -> Array:
    return Array("states", "actions", start=name)


class VolatileKalman(ActionValueLearner):
    """A Kalman filter for each value, which also learns its volatility (Piray & Daw 2020).

    The readouts are `gain`, and `volatility` before the update. An option that was not taken grows
    more uncertain by its volatility, and is otherwise unchanged.

    volatility_rate: λ. With 0 this is a plain Kalman filter.
    v0: the volatility at the start.
    noise: the variance of the outcomes, σ², or ω for binary ones.
    binary: outcomes are 0 or 1, and a value is the logistic of the filter's mean.
    """

    name = "volatile_kalman"
    parameters = {
        "volatility_rate": Parameter(0.1, knee=0.02),
        "v0": Parameter(0.1, 0.001, 10.0, unit=2, knee=0.001),
        "noise": Parameter(0.1, 0.001, 10.0, unit=2, knee=0.001),
    }
    settings = {"binary": False}
    arrays = {
        "q": Array("states", "actions"),
        "mean": Array("states", "actions"),
        "w": _variance("noise"),
        "v": _variance("v0"),
        "gain": Array(emit=True),
        "volatility": Array(emit=True),
    }

    @staticmethod
    def start(p: Params, m: Memory) -> None:
        for row in range(m.q.shape[0]):
            for action in range(m.q.shape[1]):
                m.q[row, action] = 0.5 if p.binary else 0.0

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        if p.binary and step.reward != 0 and step.reward != 1:
            raise ValueError("volatile_kalman(binary=True) needs rewards of 0 or 1.")
        prediction, action = m.q[step.state, step.action], step.action
        rpe = step.reward + p.gamma * best(m.q, step.next_state, step.next_options) - prediction
        m.gain[0], m.volatility[0] = 0.0, 0.0
        for k in range(n_features(step.state)):
            row = feature(step.state, k)
            w, v = m.w[row, action], m.v[row, action]
            gain = (w + v) / (w + v + p.noise)
            m.gain[0], m.volatility[0] = math.sqrt(w + v) if p.binary else gain, v
            change = m.gain[0] * rpe
            for other in step.options:
                m.w[row, other] += m.v[row, other]
            m.w[row, action] *= 1 - gain
            seen = change**2 + m.w[row, action] + w - 2 * (1 - gain) * w
            m.v[row, action] += p.volatility_rate * (seen - v)
            m.mean[row, action] += change
            mean = m.mean[row, action]
            m.q[row, action] = 0.5 + 0.5 * math.tanh(mean / 2) if p.binary else mean
        return prediction, rpe
