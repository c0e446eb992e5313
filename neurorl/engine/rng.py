"""Random numbers for rules and tasks, from a stream that is one word and so is free to rewind."""

import math

import numpy as np

from neurorl.engine._numba.compiler import unchecked

_U = np.uint64


def stream(seed: int = 0) -> np.ndarray:
    return np.array([seed], np.uint64)


@unchecked
def uniform(rng: np.ndarray) -> float:
    """A number in [0, 1), by SplitMix64 (Steele, Lea & Flood 2014).

    Parameters
    ----------
    rng : ndarray
        `m.rng` in a rule, or `t.rng` in a task.

    Returns
    -------
    float
        The draw.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return 0.0, nrl.uniform(m.rng)
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    rng[0] += _U(0x9E3779B97F4A7C15)
    z = rng[0]
    z = (z ^ (z >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _U(27))) * _U(0x94D049BB133111EB)
    return np.int64((z ^ (z >> _U(31))) >> _U(11)) * 2.0**-53


def integer(rng: np.ndarray, n: int) -> int:
    """A whole number from 0 to n - 1.

    Parameters
    ----------
    rng : ndarray
        `m.rng` in a rule, or `t.rng` in a task.
    n : int
        How many values there are.

    Returns
    -------
    int
        The draw.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return 0.0, 1.0 * nrl.integer(m.rng, 6)
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    return int(uniform(rng) * n)


def normal(rng: np.ndarray) -> float:
    """A standard normal number.

    Parameters
    ----------
    rng : ndarray
        `m.rng` in a rule, or `t.rng` in a task.

    Returns
    -------
    float
        The draw.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return 0.0, step.reward + nrl.normal(m.rng)
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    return math.sqrt(-2 * math.log(1 - uniform(rng))) * math.cos(2 * math.pi * uniform(rng))
