"""How many runs a comparison needs, and whether a test can be trusted on one's own runs."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neurorl.evaluation.checks import MAX_RESAMPLES, Seed, finite, resamples, share
from neurorl.evaluation.resampling import batches
from neurorl.evaluation.scores import ScoresLike, as_scores
from neurorl.evaluation.significance import two_sample
from neurorl.evaluation.wording import as_names, require_count

MAX_SEEDS = 10**9


def power(
    effect_size: Any, n: Any, *, alpha: float = 0.05, sd_ratio: float = 1.0, paired: bool = False
) -> Any:
    """The chance that the two-sided Welch test finds a true effect, with `n` runs of each.

    The effect size is the difference over √((s₁² + s₂²) / 2), and `sd_ratio` is s₁ / s₂. With
    `paired` it is the paired t-test, and the difference over the SD of the differences.
    """
    finite("effect_size", effect_size)
    if (finite("n", n) < 2).any():
        raise ValueError(f"A test needs at least 2 runs of each; got n={n!r}.")
    ratio, n = finite("sd_ratio", sd_ratio).item() ** 2, np.asarray(n, float)
    freedom = (n - 1) * (1 if paired else (1 + ratio) ** 2 / (1 + ratio**2))
    shift = np.abs(effect_size) * np.sqrt(n if paired else n / 2)
    critical = stats.t.isf(share("alpha", alpha) / 2, freedom)
    found = stats.nct.sf(critical, freedom, shift) + stats.nct.sf(critical, freedom, -shift)
    return np.minimum(found, 1) if np.ndim(found) else min(float(found), 1.0)


_power = power  # `seeds_needed` has an argument of that name


def seeds_needed(
    effect_size: float,
    power: float = 0.8,
    *,
    alpha: float = 0.05,
    sd_ratio: float = 1.0,
    paired: bool = False,
) -> int:
    """The fewest runs of each algorithm that reach `power`. Choose the effect size beforehand."""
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
    """
    found, generator = as_scores(scores), np.random.default_rng(rng)
    alpha = share("alpha", alpha)
    n_splits = require_count("n_splits", n_splits, 1, MAX_RESAMPLES)
    rows = []
    options: dict[str, Any] = {"n_resamples": resamples(n_resamples), "rng": generator}
    for group, values in found.values.items():
        for name, runs in values.items():
            size = max(len(runs) // 2, 2) if n is None else require_count("n", n, 2, MAX_RESAMPLES)
            if len(runs) < 2 * size:
                raise ValueError(
                    f"Two groups of {size} need {2 * size} {found.keys.unit}s, but {name!r} has "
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
        rows, columns=["name", found.keys.group, "test", "n", "rate", "low", "high"]
    )
