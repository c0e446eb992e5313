"""How reward probabilities are given, and how they drift."""

from typing import Any

import numpy as np

from neurorl.engine import normal


def as_probabilities(name: str, given: Any) -> np.ndarray:
    probabilities = np.asarray(given, float)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise ValueError(f"{name} must lie between 0 and 1; got {given}.")
    return probabilities


def drift(rng: np.ndarray, chances: np.ndarray, sd: float, low: float, high: float) -> None:
    """One step of a Gaussian random walk that reflects at its bounds."""
    for state in range(chances.shape[0]):
        for arm in range(chances.shape[1]):
            phase = (chances[state, arm] + sd * normal(rng) - low) % (2 * (high - low))
            chances[state, arm] = high - abs(phase - (high - low))
