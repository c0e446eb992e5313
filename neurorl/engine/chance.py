"""Random numbers for rules and tasks, from a stream that is one word and so is free to rewind."""

import math

import numpy as np

from neurorl.engine.compiler import unchecked

_U = np.uint64


def stream(seed: int = 0) -> np.ndarray:
    return np.array([seed], np.uint64)


@unchecked
def uniform(rng: np.ndarray) -> float:
    """A number in [0, 1), by SplitMix64 (Steele, Lea & Flood 2014)."""
    rng[0] += _U(0x9E3779B97F4A7C15)
    z = rng[0]
    z = (z ^ (z >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _U(27))) * _U(0x94D049BB133111EB)
    return np.int64((z ^ (z >> _U(31))) >> _U(11)) * 2.0**-53


def integer(rng: np.ndarray, n: int) -> int:
    """One of 0 ... n - 1."""
    return int(uniform(rng) * n)


def normal(rng: np.ndarray) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(rng))) * math.cos(2 * math.pi * uniform(rng))
