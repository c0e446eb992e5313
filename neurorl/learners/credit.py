"""Ways to work out each module's reward from the total.

Each takes the table rows that earned the total, one for each active module, and updates the
estimates `m.reward` and, where it has them, their `m.variance`.
"""

from typing import Any

from neurorl.engine import Memory, Number, Params
from neurorl.engine._numba.compiler import unchecked
from neurorl.learners.shuffling import shuffle

CHANG_WALK, CHANG_NOISE = 0.01, 0.1  # variances


@unchecked
def unexplained(estimates: Any, earners: Any, total: float) -> Number:
    error = total
    for row in earners:
        error -= estimates[row]
    return error


@unchecked
def inverse_variance(p: Params, m: Memory, earners: Any, total: float) -> None:
    """The less certain a module is, the more of the error it takes (Rothkopf & Ballard 2010)."""
    error, total_variance = unexplained(m.reward, earners, total), m.noise[0]
    for row in earners:
        total_variance += m.variance[row]
    for row in earners:
        gain = m.variance[row] / total_variance
        m.reward[row] += gain * error
        m.variance[row] = (1 - gain) * m.variance[row] + p.volatility


def fixed(p: Params, m: Memory, earners: Any, total: float) -> None:
    """Equal parts of the error, which together remove the share `correction` of it."""
    change = p.correction / len(earners) * unexplained(m.reward, earners, total)
    for row in earners:
        m.reward[row] += change


def random_order(p: Params, m: Memory, earners: Any, total: float) -> None:
    """As `fixed`, but one module after another, each on the error that the others have left."""
    shuffle(m.rng, m.turn, len(earners))
    for k in range(len(earners)):
        error = unexplained(m.reward, earners, total)
        m.reward[earners[m.turn[k]]] += p.correction / len(earners) * error


def kalman(p: Params, m: Memory, earners: Any, total: float) -> None:
    """The exact posterior over all modules' rewards at once."""
    _observe_sum(m.mean, m.covariance, m.scratch, earners, total, m.noise[0])
    for row in range(len(m.mean)):
        m.reward[row], m.variance[row] = m.mean[row], m.covariance[row, row]


def chang(p: Params, m: Memory, earners: Any, total: float) -> None:
    """Each module takes the others' rewards for a random walk (Chang, Ho & Kaelbling 2003)."""
    walk = size = m.mean.shape[1] - 1
    for row in earners:
        module = m.owner[row]
        mean, covariance, first = m.mean[module], m.covariance[module], module * size
        covariance[walk, walk] += CHANG_WALK
        _observe_sum(mean, covariance, m.scratch, (row - first, walk), total, CHANG_NOISE)
        for state in range(size):
            m.reward[first + state] = mean[state]
            m.variance[first + state] = covariance[state, state]


def known(p: Params, m: Memory, earners: Any, total: float) -> None:
    """The estimates start at the truth, and stay there."""


def total_to_all(p: Params, m: Memory, earners: Any, total: float) -> None:
    for row in earners:
        m.reward[row] = total


@unchecked
def _observe_sum(
    mean: Any, covariance: Any, spread: Any, entries: Any, total: float, noise: float
) -> None:
    """A Kalman step for a noisy sum of some entries. Only the lower triangle is kept."""
    error, total_variance = unexplained(mean, entries, total), noise
    for i in range(len(mean)):
        spread[i] = 0.0
        for j in entries:
            spread[i] += covariance[max(i, j), min(i, j)]
    for j in entries:
        total_variance += spread[j]
    for i in range(len(mean)):
        gain = spread[i] / total_variance
        if gain != 0:  # it is 0 for an entry that has never been seen
            mean[i] += gain * error
            for j in range(i + 1):
                covariance[i, j] -= gain * spread[j]
