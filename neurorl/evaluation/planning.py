"""How many runs a comparison needs, and whether a test can be trusted on one's own runs."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neurorl._checks import Seed, as_names, require_count
from neurorl.evaluation.checks import MAX_RESAMPLES, finite, resamples, share
from neurorl.evaluation.resampling import batches
from neurorl.evaluation.scores import ScoresLike, as_scores
from neurorl.evaluation.significance import two_sample

MAX_SEEDS = 10**9


def power(
    effect_size: Any, n: Any, *, alpha: float = 0.05, sd_ratio: float = 1.0, paired: bool = False
) -> Any:
    """The chance that the two-sided Welch test finds a true effect.

    Parameters
    ----------
    effect_size
        The difference over √((s₁² + s₂²) / 2); if paired, over the SD of the differences.
    n
        Runs of each algorithm.
    alpha : float
        The level of the tests.
    sd_ratio : float
        s₁ / s₂.
    paired : bool
        Use the paired t-test.

    Returns
    -------
    float or ndarray
        The power, for each effect size and `n`.

    Examples
    --------
    >>> round(float(nrl.evaluation.power(1.0, 17)), 2)
    0.81
    """
    finite("effect_size", effect_size)
    if (finite("n", n) < 2).any():
        raise ValueError(f"A test needs at least 2 runs of each; got n={n!r}.")
    ratio, n = finite("sd_ratio", sd_ratio).item() ** 2, np.asarray(n, float)
    dof = (n - 1) * (1 if paired else (1 + ratio) ** 2 / (1 + ratio**2))
    shift = np.abs(effect_size) * np.sqrt(n if paired else n / 2)
    critical = stats.t.isf(share("alpha", alpha) / 2, dof)
    probability = stats.nct.sf(critical, dof, shift) + stats.nct.sf(critical, dof, -shift)
    return np.minimum(probability, 1) if np.ndim(probability) else min(float(probability), 1.0)


_power = power  # `seeds_needed` has an argument of that name


def seeds_needed(
    effect_size: float,
    power: float = 0.8,
    *,
    alpha: float = 0.05,
    sd_ratio: float = 1.0,
    paired: bool = False,
) -> int:
    """The fewest runs of each algorithm that reach `power`. Choose the effect size beforehand.

    Parameters
    ----------
    effect_size : float
        The difference over √((s₁² + s₂²) / 2); if paired, over the SD of the differences.
    power : float
        The chance of finding the effect.
    alpha : float
        The level of the tests.
    sd_ratio : float
        s₁ / s₂.
    paired : bool
        Use the paired t-test.

    Returns
    -------
    int
        The number of runs.

    Examples
    --------
    >>> nrl.evaluation.seeds_needed(1.0)
    17
    """
    target = share("power", power)

    def enough(n: int) -> bool:
        return _power(effect_size, n, alpha=alpha, sd_ratio=sd_ratio, paired=paired) >= target

    if not enough(MAX_SEEDS):
        raise ValueError(
            f"No number of runs up to {MAX_SEEDS:,} finds an effect size of {effect_size}. "
            "Give the smallest difference that would matter, in standard deviations."
        )
    return bisect_left(range(MAX_SEEDS), True, lo=2, key=enough)


def false_positive_rate(
    scores: ScoresLike,
    *,
    test: str | Sequence[str] = "welch",
    n: int | None = None,
    alpha: float = 0.05,
    n_splits: int = 1000,
    n_resamples: int = 1000,
    rng: Seed = 0,
) -> pd.DataFrame:
    """How often a test calls two random groups of one algorithm's own runs different.

    Each group has `n` runs, by default half of them. Gives `name, task, test, n, rate, low, high`;
    the interval covers the error of taking only `n_splits` splits.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    test : str or list
        One of `two_sample`'s, or several.
    n : int, optional
        Runs in each group.
    alpha : float
        The level of the tests.
    n_splits : int
        How many random splits to test.
    n_resamples : int
        How many resamples to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each algorithm and task.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.false_positive_rate(scores)
    """
    prepared, generator = as_scores(scores), np.random.default_rng(rng)
    alpha = share("alpha", alpha)
    n_splits = require_count("n_splits", n_splits, 1, MAX_RESAMPLES)
    rows = []
    options: dict[str, Any] = {"n_resamples": resamples(n_resamples), "rng": generator}
    for group, values in prepared.values.items():
        for name, runs in values.items():
            size = max(len(runs) // 2, 2) if n is None else require_count("n", n, 2, MAX_RESAMPLES)
            if len(runs) < 2 * size:
                raise ValueError(
                    f"Two groups of {size} need {2 * size} {prepared.keys.unit}s, but {name!r} has "
                    f"{len(runs)} on {group!r}. Add more{', or lower n' * (size > 2)}."
                )
            rejected = dict.fromkeys(as_names(test), 0)
            for batch in batches(n_splits, len(runs)):
                shuffled = generator.permuted(np.tile(runs, (batch.stop - batch.start, 1)), axis=1)
                x, y = shuffled[:, :size], shuffled[:, size : 2 * size]
                for kind in rejected:
                    rejected[kind] += int((two_sample(x, y, kind, **options).p <= alpha).sum())
            for kind, count in rejected.items():
                low, high = stats.binomtest(count, n_splits).proportion_ci(method="wilson")
                rows.append((name, group, kind, size, count / n_splits, low, high))
    return pd.DataFrame(
        rows, columns=["name", prepared.keys.group, "test", "n", "rate", "low", "high"]
    )
