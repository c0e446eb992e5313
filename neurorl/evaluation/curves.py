"""Learning curves, and tests along them with family-wise control."""

from collections.abc import Iterable, Sequence
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, Seed
from neurorl.evaluation.checks import chosen_pairs, resamples, share
from neurorl.evaluation.grid import Curves
from neurorl.evaluation.pairs import winners
from neurorl.evaluation.resampling import all_splits, batches, random_splits
from neurorl.evaluation.scores import Scores, ScoresLike, as_scores, runs_by_name
from neurorl.evaluation.significance import two_sample


def curves_of(scores: Scores) -> dict[Label, Curves]:
    if not scores.curves:
        raise ValueError("Learning curves need a column 'step', and several rows for a run.")
    return scores.curves


def band(runs: np.ndarray) -> dict[str, np.ndarray]:
    low, median, high = np.quantile(runs, [0.1, 0.5, 0.9], axis=0)
    return {"mean": runs.mean(axis=0), "median": median, "low": low, "high": high}


def learning_curves(scores: ScoresLike) -> pd.DataFrame:
    """Summarise the runs at each step of training.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table of scores with a column `step`, or `{name: runs x tasks x steps}`.

    Returns
    -------
    DataFrame
        `name, task, step, mean, median, low, high`. The last two enclose 10-90% of the runs.

    Examples
    --------
    >>> logs = dict(zip("ab", np.random.default_rng(0).random((2, 6, 1, 9))))  # x steps
    >>> table = nrl.evaluation.learning_curves(logs)
    """
    prepared = as_scores(scores)
    parts = [
        pd.DataFrame({"name": name, prepared.keys.group: task, "step": steps, **band(runs)})
        for task, (steps, by_name, *_) in curves_of(prepared).items()
        for name, runs in by_name.items()
    ]
    return pd.concat(parts, ignore_index=True)


def curve_tests(
    scores: ScoresLike,
    pairs: Sequence[tuple[Any, Any]] | None = None,
    *,
    alpha: float = 0.05,
    n_resamples: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Test each pair at each step: `a, b, task, step, difference, p, p_adjusted, better`.

    `p` is Welch's at that step alone. `p_adjusted` holds for all of a task's steps and pairs at
    once: whole runs are permuted, each |t| is set against the largest along the curve, and the
    result is multiplied by the number of pairs. By default there are enough permutations for that.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table of scores with a column `step`, or `{name: runs x tasks x steps}`.
    pairs : list, optional
        The (a, b) to compare; by default all.
    alpha : float
        The level of the tests.
    n_resamples : int, optional
        How many resamples to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each pair, task and step.

    Examples
    --------
    >>> logs = dict(zip("ab", np.random.default_rng(0).random((2, 6, 1, 9))))  # x steps
    >>> table = nrl.evaluation.curve_tests(logs)
    """
    prepared, generator = as_scores(scores), np.random.default_rng(rng)
    pairs, alpha = chosen_pairs(list(runs_by_name(prepared)), pairs), share("alpha", alpha)
    if not pairs:
        raise ValueError("Tests along training need at least two algorithms.")
    enough = int(np.clip(4 * len(pairs) / alpha, 1000, 100_000))
    n_resamples, parts = resamples(enough if n_resamples is None else n_resamples), []
    for task, (steps, runs, *_) in curves_of(prepared).items():
        for a, b in pairs:
            alone = two_sample(runs[a].T, runs[b].T)
            along = _largest_t_test(runs[a], runs[b], n_resamples, generator)
            label = {"a": a, "b": b, prepared.keys.group: task, "step": steps}
            result = {"difference": alone.difference, "p": alone.p}
            parts.append(
                pd.DataFrame(label | result | {"p_adjusted": np.minimum(along * len(pairs), 1)})
            )
    table = pd.concat(parts, ignore_index=True)
    return table.assign(better=winners(table, table["difference"], alpha))


def _largest_t_test(
    x: np.ndarray, y: np.ndarray, n_resamples: int, rng: np.random.Generator
) -> np.ndarray:
    n_x, n_y = len(x), len(y)
    if min(n_x, n_y) < 2:
        return np.full(x.shape[1], np.nan)
    pooled = np.vstack([x, y])
    varies = np.ptp(pooled, axis=0) > 1e-13 * np.abs(pooled).max(axis=0)
    pooled = (pooled - pooled.mean(axis=0)) / np.where(varies, pooled.std(axis=0), np.inf)
    squares = pooled**2
    total = squares.sum(axis=0)

    def t_squared(splits: np.ndarray) -> np.ndarray:
        # The columns are centred, so the second group's sum is minus the first's.
        sum_squared, first = (splits @ pooled) ** 2, splits @ squares
        error = (first - sum_squared / n_x) / (n_x * (n_x - 1))
        error += (total - first - sum_squared / n_y) / (n_y * (n_y - 1))
        return sum_squared * (1 / n_x + 1 / n_y) ** 2 / error.clip(min=1e-6 / len(pooled))

    truth = np.repeat([[1.0, 0.0]], [n_x, n_y], axis=1)
    splits: Iterable[np.ndarray]
    if comb(n_x + n_y, n_x) <= n_resamples:
        every = all_splits(n_x, n_y)[1:]
        splits = (every[rows] for rows in batches(len(every), x.shape[1]))
    else:
        sizes = (b.stop - b.start for b in batches(n_resamples, max(pooled.shape)))
        splits = (random_splits(n_x, n_y, size, rng) for size in sizes)
    observed = t_squared(truth)[0]
    largest = np.sort(
        np.concatenate([[observed.max()], *(t_squared(s).max(axis=1) for s in splits)])
    )
    return 1 - np.searchsorted(largest, observed * (1 - 1e-8) - 1e-12) / len(largest)
