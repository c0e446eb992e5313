"""Performance percentiles (Jordan et al. 2020): scores read on each other's distributions."""

import warnings
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurorl._checks import Seed, require_known
from neurorl.evaluation.checks import EvaluationWarning, resamples, share
from neurorl.evaluation.game import equilibrium, extremes
from neurorl.evaluation.resampling import batches, counts_before, warn_of_zero_width
from neurorl.evaluation.scaling import Bounds, bounds_by_task
from neurorl.evaluation.scores import Scores, ScoresLike, as_scores, runs_by_name
from neurorl.evaluation.wins import Ranked, WinCounts

MAX_MOVES = 30_000_000  # algorithms³ x tasks²
_TIES = {"win": 1.0, "half": 0.5}

Same = Sequence[tuple[Any, Any, Any]]


class Percentiles:
    """z[i, j, k]: the mean percentile of algorithm i's runs on task j, among algorithm k's."""

    def __init__(self, scores: Scores, ties: str = "win", same: Same = ()) -> None:
        self.scores, self.tie = scores, _TIES[require_known("ties", ties, _TIES)]
        n, n_tasks = len(scores.names), len(scores.groups)
        if n < 2 or n**3 * n_tasks**2 > MAX_MOVES:
            raise ValueError(
                f"Percentiles need at least 2 algorithms, and algorithms³ x tasks² of at most "
                f"{MAX_MOVES:,}; got {n} algorithms and {n_tasks} tasks."
            )
        self.runs = [Ranked(cells) for cells in runs_by_name(scores).values()]
        self.wins_by_pair = {
            (i, k): WinCounts(self.runs[i], self.runs[k], self.tie)
            for i, k in permutations(range(n), 2)
        }
        self.even = np.repeat(np.eye(n, dtype=bool)[:, None], n_tasks, axis=1)
        for a, b, task in same:
            i, k = (scores.names.index(require_known("algorithm", x, scores.names)) for x in (a, b))
            j = scores.groups.index(require_known("task", task, scores.groups))
            self.even[i, j, k] = self.even[k, j, i] = True
        self.z = self.resampled([x.as_observed() for x in self.runs])[0]

    def resampled(self, counts: Sequence[np.ndarray]) -> np.ndarray:
        z = np.empty((counts[0].shape[1], *self.even.shape))
        before = list(map(counts_before, counts))
        for (i, k), wins in self.wins_by_pair.items():
            z[:, i, :, k] = wins.resampled(counts[i], before[k]).T
        return np.where(self.even, 0.5, z)

    def t_bounds(self, delta: float) -> np.ndarray:
        """PBP-t, which takes the normaliser's distribution as known."""
        reach = np.zeros_like(self.z)
        for (i, k), wins in self.wins_by_pair.items():
            error = np.sqrt(wins.x.variances(wins.beaten) / wins.x.sizes)
            reach[i, :, k] = special.stdtrit(wins.x.sizes - 1, 1 - delta / 2) * error
        return np.where(self.even, 0.5, np.clip([self.z - reach, self.z + reach], 0, 1))

    def anderson_bounds(self, delta: float, bounds: Bounds) -> np.ndarray:
        """PBP: Anderson's bounds on a mean, from DKW bands around both distributions."""
        ends = np.zeros((2, *self.z.shape))
        for j, (task, (least, most)) in enumerate(bounds_by_task(self.scores, bounds).items()):
            cells = [x.cells[j] for x in self.runs]
            if any(x[0] < least or x[-1] > most for x in cells):
                raise ValueError(
                    f"Scores on {task!r} lie outside its bounds, {least:g} to {most:g}."
                )
            widths = [np.sqrt(np.log(2 / delta) / (2 * len(x))) for x in cells]
            for i, k in self.wins_by_pair:
                x, own = np.r_[least, cells[i], most], np.linspace(0, 1, len(cells[i]) + 1)
                below, up_to = (cells[k].searchsorted(x, side) for side in ("left", "right"))
                share_ = (below + self.tie * (up_to - below)) / len(cells[k])
                known = (x >= most) & (self.tie == 1)
                low = np.where(known, 1, np.maximum(share_ - widths[k], 0))
                high = np.minimum(share_ + widths[k], 1)
                ends[:, i, j, k] = (
                    low[-2] - np.diff(low[:-1]) @ np.minimum(own[:-1] + widths[i], 1),
                    high[-1] - np.diff(high[1:]) @ np.maximum(own[1:] - widths[i], 0),
                )
        return np.where(self.even, 0.5, ends)

    def bootstrap(self, delta: float, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        aggregates = np.empty((resamples(n_resamples), len(self.z)))
        for batch in batches(n_resamples, max(self.z.size, *(x.total for x in self.runs))):
            counts = [x.draw(batch.stop - batch.start, rng) for x in self.runs]
            aggregates[batch] = [_aggregate(z) for z in self.resampled(counts)]
        return np.quantile(aggregates, [delta / 2, 1 - delta / 2], axis=0)


def _flat(z: np.ndarray) -> np.ndarray:
    return z.reshape(len(z), -1)


def _aggregate(z: np.ndarray) -> np.ndarray:
    return _flat(z) @ equilibrium(_flat(z))


def performance_percentiles(
    scores: ScoresLike,
    *,
    interval: str = "pbp",
    confidence: float = 0.95,
    bounds: Bounds = "range",
    ties: str = "win",
    same: Same = (),
    n_resamples: int = 10_000,
    rng: Seed = 0,
) -> pd.DataFrame:
    """The game-weighted aggregate: `name, estimate, low, high, rank, best_rank, worst_rank`.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    interval : str
        "pbp" holds for all algorithms at once, but needs hundreds of runs. "pbp_t" and "bootstrap"
        are narrower, with no guarantee.
    confidence : float
        Of the intervals.
    bounds : dict
        `{task: (low, high)}`. PBP's guarantee needs them known beforehand; by default they are the
        observed range.
    ties : str
        An equal score is a "win" for both, as published, or counts "half".
    same : Same
        `(a, b, task)` wherever two algorithms are by definition the same.
    n_resamples : int
        How many resamples to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each algorithm.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.performance_percentiles(scores, interval="pbp_t")
    """
    prepared = as_scores(scores)
    require_known("interval", interval, ("pbp", "pbp_t", "bootstrap"))
    table = Percentiles(prepared, ties, same)
    delta = (1 - share("confidence", confidence)) / (len(prepared.names) * len(prepared.groups))
    estimate = _aggregate(table.z)
    if min(x.sizes.min() for x in table.runs) < 2:
        low = high = np.full_like(estimate, np.nan)
    elif interval == "bootstrap":
        low, high = table.bootstrap(delta, n_resamples, np.random.default_rng(rng))
    else:
        ends = table.anderson_bounds(delta, bounds) if interval == "pbp" else table.t_bounds(delta)
        low, high = extremes(*map(_flat, ends)).clip(0, 1)
    if interval == "pbp" and np.median(high - low) > 0.5:
        warnings.warn(
            "PBP's intervals span more than half the scale: its guarantee takes hundreds of runs. "
            "interval='pbp_t' or 'bootstrap' is narrower, without one.",
            EvaluationWarning,
            stacklevel=2,
        )
    above = low > high[:, None] + 1e-9  # [i, k]: k's interval lies wholly above i's
    result = pd.DataFrame(
        {
            "name": prepared.names,
            "estimate": estimate,
            "low": low,
            "high": high,
            "rank": 1 + (estimate > estimate[:, None] + 1e-9).sum(axis=1),
            "best_rank": 1 + above.sum(axis=1),
            "worst_rank": len(above) - above.sum(axis=0),
        }
    )
    warn_of_zero_width(result, "{name}")
    return result


def percentile_weights(scores: ScoresLike, *, ties: str = "win", same: Same = ()) -> pd.DataFrame:
    """What the aggregate is made of: `name, task, normaliser, percentile, weight`.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    ties : str
        An equal score is a "win" for both, as published, or counts "half".
    same : Same
        `(a, b, task)` wherever two algorithms are by definition the same.

    Returns
    -------
    DataFrame
        A row for each algorithm, task and normaliser.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.percentile_weights(scores)
    """
    prepared = as_scores(scores)
    z = Percentiles(prepared, ties, same).z
    levels = [prepared.names, prepared.groups, prepared.names]
    cells = pd.MultiIndex.from_product(levels, names=["name", prepared.keys.group, "normaliser"])
    weight = np.tile(equilibrium(_flat(z)), len(z))
    return pd.DataFrame({"percentile": z.ravel(), "weight": weight}, cells).reset_index()
