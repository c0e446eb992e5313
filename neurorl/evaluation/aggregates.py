"""Aggregates over tasks (Agarwal et al. 2021), with stratified bootstrap intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Seed
from neurorl.evaluation.checks import finite
from neurorl.evaluation.resampling import (
    Strata,
    bootstrap_interval,
    check_interval,
    resample_each,
    running_total,
    warn_of_zero_width,
)
from neurorl.evaluation.scores import ScoresLike, as_scores

STATISTICS = ("iqm", "mean", "median", "optimality_gap")


class _Aggregates:
    """One algorithm's statistics, as a function of the weight that a resample gives each run."""

    def __init__(self, cells: Sequence[np.ndarray], optimum: float, over_subjects: bool) -> None:
        self.strata = strata = Strata(cells)
        self.scores = np.concatenate(cells)
        self.order = np.argsort(self.scores, kind="stable")
        self.ascending = self.scores[self.order]
        self.rises = np.diff(self.ascending)
        self.gaps = np.maximum(optimum - self.scores, 0)
        self.by_task = strata.sums_of(self.scores / strata.sizes.min())
        self.over_subjects = over_subjects
        self.mass = strata.total_weight
        self.quarter = strata.total // 4 * (self.mass / strata.total)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        below = running_total(weights[self.order])
        iqm = self._trimmed_mean(below, self.quarter)
        means = np.sort((self.by_task @ weights).T.copy())
        if self.over_subjects:
            median = self._trimmed_mean(below, (len(below) - 1) // 2)
        else:
            median = (means[:, means.shape[1] // 2] + means[:, (means.shape[1] - 1) // 2]) / 2
        return np.array([iqm, means.mean(axis=1), median, self.gaps @ weights / self.mass])

    def _trimmed_mean(self, below: np.ndarray, cut: float) -> np.ndarray:
        """Each sorted score keeps the part of its weight that is not within `cut` of either end."""
        kept = below.clip(cut, self.mass - cut)
        # Summing by parts, outward from the middle score, keeps far outliers out of the rounding.
        middle = len(kept) // 2
        kept[:middle] -= cut
        kept[middle:] -= self.mass - cut
        return self.ascending[middle] - self.rises @ kept[:-1] / (self.mass - 2 * cut)

    def variances(self) -> np.ndarray:
        """Statistics x tasks: the variance of the part of a score that each statistic feels."""
        below = np.cumsum(self.strata.weights[self.order])
        ends = np.searchsorted(below, [self.quarter + 1e-7, self.mass - self.quarter - 1e-7])
        clipped = self.scores.clip(*self.ascending[ends.clip(max=len(below) - 1)])
        return self.strata.variances(np.array([clipped, self.scores, clipped, self.gaps]))


def aggregate(
    scores: ScoresLike,
    *,
    n_resamples: int = 10_000,
    interval: str = "stretched",
    confidence: float = 0.95,
    optimum: float = 1.0,
    rng: Seed = 0,
) -> pd.DataFrame:
    """The IQM, mean, median and optimality gap, with bootstrap intervals.

    Every task counts alike, whatever its number of runs. The median is that of the task means.
    Scores of subjects are aggregated for each `target` alone, and their median is over subjects.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    n_resamples : int
        How many resamples to draw.
    interval : str
        "stretched", which covers better with few runs, or "percentile".
    confidence : float
        Of the intervals.
    optimum : float
        The score from which the optimality gap is measured.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        `name, statistic, estimate, low, high`.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.aggregate(scores)
    """
    prepared, generator = as_scores(scores), np.random.default_rng(rng)
    check_interval(interval, confidence)
    optimum = finite("optimum", optimum).item()
    rows: list[dict[str, Any]] = []
    for label, pool in prepared.pools():
        of = {name: _Aggregates(cells, optimum, prepared.paired) for name, cells in pool.items()}
        for name, (estimate, resampled) in resample_each(of, n_resamples, generator).items():
            variances, sizes = of[name].variances(), of[name].strata.sizes
            ends = bootstrap_interval(estimate, resampled, variances, sizes, interval, confidence)
            ends[:, -1] = ends[:, -1].clip(min=0)
            rows += [
                {**label, "name": name, "statistic": kind, "estimate": x, "low": low, "high": high}
                for kind, x, low, high in zip(STATISTICS, estimate, *ends, strict=True)
            ]
    summary = pd.DataFrame(rows)
    # A gap of exactly 0 only says that every score is past the optimum.
    past = (summary["statistic"] == "optimality_gap") & (summary["estimate"] == 0)
    # A model that scores 0 for every subject is the baseline itself.
    reach = summary[summary["statistic"] == "mean"][["low", "high"]].abs().max(axis=1)
    is_baseline = (prepared.paired & (reach < 1e-12)).to_numpy().repeat(len(STATISTICS))
    warn_of_zero_width(summary[~past & ~is_baseline], "the {statistic} of {name}")
    return summary
