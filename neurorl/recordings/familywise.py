"""t-tests over animals at many times, with family-wise control by random rotations.

A test's t depends only on the cosine between the animals' weights and (1, ..., 1), and under the
null any other direction is as good. Flipping signs could never reach p < 0.05 with five animals.
"""

from typing import Any

import numpy as np
from scipy import stats

from neurorl._checks import Seed

Cluster = tuple[int, int, int, float, float]  # regressor, first and last time, mass, p


def over_animals(
    weights: np.ndarray, n_resamples: int, rng: Seed
) -> tuple[dict[str, Any], list[Cluster]]:
    """The summary's columns and the clusters, for animals x regressors x times."""
    n, flat = len(weights), weights.reshape(len(weights), -1)
    mean = flat.mean(axis=0)
    if n == 1:
        unknown = dict.fromkeys(["low", "high", "t", "p", "p_adjusted"], np.nan)
        return {"estimate": mean, **unknown, "n": n}, []
    columns = flat / np.maximum(np.linalg.norm(flat, axis=0), 1e-300)
    critical = stats.t.ppf(0.975, n - 1)

    def t_along(directions: np.ndarray) -> np.ndarray:
        cosine = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ columns
        t = cosine * np.sqrt((n - 1) / np.maximum(1 - cosine**2, 1e-16))
        return t.reshape(-1, *weights.shape[1:])

    tallest, heaviest = [], []
    draws = np.random.default_rng(rng).normal(size=(n_resamples, n))
    for batch in np.array_split(draws, min(n_resamples, 1 + n_resamples * len(mean) // 100_000)):
        t = t_along(batch)
        tallest.append(np.abs(t).max(axis=(1, 2)))
        heaviest.append(_running_mass(t, critical).max(axis=(0, 2, 3)))

    t = t_along(np.ones((1, n)))[0]
    p = 2 * stats.t.sf(np.abs(t).ravel(), n - 1)
    # What resampling estimates cannot truly lie outside what one test and Bonferroni give.
    adjusted = np.clip(_share_above(tallest, np.abs(t).ravel()), p, np.minimum(p * len(p), 1))
    margin = critical * flat.std(axis=0, ddof=1) / np.sqrt(n)
    summary = {"estimate": mean, "low": mean - margin, "high": mean + margin, "t": t.ravel()}

    mass = _running_mass(t, critical)
    edges = np.diff((mass > 0).astype(int), prepend=0, append=0)
    clusters: list[Any] = []
    for (side, k, first), after in zip(
        np.argwhere(edges > 0), np.nonzero(edges < 0)[2], strict=True
    ):
        total = mass[side, k, after - 1]
        clusters.append((k, first, after - 1, (1, -1)[side] * total, _share_above(heaviest, total)))
    return summary | {"p": p, "p_adjusted": adjusted, "n": n}, sorted(clusters)


def _running_mass(t: np.ndarray, critical: float) -> np.ndarray:
    """For each sign, the sum of |t| since it last lay within the critical value."""
    signed = np.stack([t, -t])
    outside = signed > critical
    total = np.cumsum(signed * outside, axis=-1)
    return total - np.maximum.accumulate(total * ~outside, axis=-1)


def _share_above(null: list[np.ndarray], observed: Any) -> Any:
    ranked = np.sort(np.concatenate(null))
    return (1 + len(ranked) - np.searchsorted(ranked, observed)) / (1 + len(ranked))
