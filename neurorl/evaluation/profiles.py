"""Performance profiles (Agarwal et al. 2021): the share of runs above each threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, Seed, require_known
from neurorl.evaluation.checks import finite
from neurorl.evaluation.resampling import (
    Strata,
    batches,
    bootstrap_interval,
    check_interval,
    counts_before,
    resample_each,
)
from neurorl.evaluation.scores import ScoresLike, as_scores


class _Profile:
    def __init__(self, cells: Sequence[np.ndarray], thresholds: np.ndarray, of: str) -> None:
        self.strata, self.scores = Strata(cells), np.concatenate(cells)
        self.thresholds, self.of_runs = thresholds, of == "runs"
        self.descending = np.argsort(-self.scores, kind="stable")
        self.n_above = np.searchsorted(-self.scores[self.descending], -thresholds)
        self.task_means = self.strata.sums_of(self.scores / self.strata.sizes.min())

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        if self.of_runs:
            return counts_before(weights[self.descending])[self.n_above] / self.strata.total_weight
        # A mean that equals a threshold must not pass it by rounding.
        means, above = self.task_means @ weights, self.thresholds + 1e-12 * np.abs(self.thresholds)
        return np.array([(means > threshold).mean(axis=0) for threshold in above])

    def variances(self) -> np.ndarray:
        if not self.of_runs:
            return self.strata.variances(self.scores)
        parts = (self.thresholds[x, None] for x in batches(len(self.thresholds), len(self.scores)))
        return np.vstack([self.strata.variances(1.0 * (self.scores > part)) for part in parts])


def performance_profile(
    scores: ScoresLike,
    thresholds: Any = None,
    *,
    of: str = "runs",
    n_resamples: int = 2000,
    interval: str = "stretched",
    confidence: float = 0.95,
    rng: Seed = 0,
) -> pd.DataFrame:
    """The share `of` "runs" or "task_means" strictly above each threshold, with pointwise bands.

    Gives `name, threshold, estimate, low, high`. By default 101 thresholds span the scores, short
    of far outliers.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    thresholds
        The scores at which to evaluate it.
    of : str
        "runs" or "task_means".
    n_resamples : int
        How many resamples to draw.
    interval : str
        "stretched", which covers better with few runs, or "percentile".
    confidence : float
        Of the intervals.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each algorithm and threshold.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.performance_profile(scores)
    """
    prepared, generator = as_scores(scores), np.random.default_rng(rng)
    check_interval(interval, confidence)
    require_known("profile of", of, ("runs", "task_means"))
    parts = []
    for label, pool in prepared.pools():
        grid = _spanning(pool) if thresholds is None else finite("thresholds", thresholds).ravel()
        profiles = {name: _Profile(cells, grid, of) for name, cells in pool.items()}
        for name, (estimate, resampled) in resample_each(profiles, n_resamples, generator).items():
            variances, sizes = profiles[name].variances(), profiles[name].strata.sizes
            ends = bootstrap_interval(estimate, resampled, variances, sizes, interval, confidence)
            estimate, low, high = np.clip([estimate, *ends], 0, 1)
            columns = {"estimate": estimate, "low": low, "high": high}
            parts.append(pd.DataFrame({**label, "name": name, "threshold": grid, **columns}))
    return pd.concat(parts, ignore_index=True)


def _spanning(pool: dict[Label, list[np.ndarray]]) -> np.ndarray:
    every = np.concatenate([cell for cells in pool.values() for cell in cells])
    low, high = np.quantile(every, [0.25, 0.75])
    reach = 3 * (high - low) or np.inf
    return np.unique(
        np.linspace(max(every.min(), low - reach), min(every.max(), high + reach), 101)
    )
