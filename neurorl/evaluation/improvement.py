"""The probability of improvement (Agarwal et al. 2021), and its test across tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurorl._checks import Seed, require_known
from neurorl.evaluation.checks import chosen_pairs, resamples
from neurorl.evaluation.multiplicity import CORRECTIONS
from neurorl.evaluation.pairs import winners
from neurorl.evaluation.resampling import (
    batches,
    bootstrap_interval,
    check_interval,
    counts_before,
    warn_of_zero_width,
)
from neurorl.evaluation.scores import ScoresLike, as_scores, runs_by_name
from neurorl.evaluation.wins import Ranked, WinCounts


def probability_of_improvement(
    scores: ScoresLike,
    pairs: Sequence[tuple[Any, Any]] | None = None,
    *,
    n_resamples: int = 2000,
    interval: str = "stretched",
    confidence: float = 0.95,
    correction: str = "holm",
    rng: Seed = 0,
) -> pd.DataFrame:
    """The chance that a run of `a` beats a run of `b` on a random task, with ties as half.

    Gives `a, b, estimate, low, high` for `pairs`, by default all. The scale of each task's scores
    does not matter. `p` is from the Mann-Whitney test stratified by task, and `better` names the
    winner where `p_adjusted` is at most 1 - `confidence`.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    pairs : list, optional
        The (a, b) to compare; by default all.
    n_resamples : int
        How many resamples to draw.
    interval : str
        "stretched", which covers better with few runs, or "percentile".
    confidence : float
        Of the intervals.
    correction : str
        For the number of pairs: "holm", "bonferroni" or "none".
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each pair.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.probability_of_improvement(scores)
    """
    pool, generator = runs_by_name(as_scores(scores)), np.random.default_rng(rng)
    check_interval(interval, confidence)
    adjust = CORRECTIONS[require_known("correction", correction, CORRECTIONS)]
    pairs = chosen_pairs(list(pool), pairs)
    runs = {name: Ranked(cells) for name, cells in pool.items() if any(name in x for x in pairs)}
    wins_by_pair = [WinCounts(runs[a], runs[b]) for a, b in pairs]
    resampled = np.empty((len(pairs), resamples(n_resamples, len(pairs))))
    for batch in batches(n_resamples, max((x.total for x in runs.values()), default=1)):
        counts = {name: x.draw(batch.stop - batch.start, generator) for name, x in runs.items()}
        before = {name: counts_before(counts[name]) for name in {b for _, b in pairs}}
        for row, (a, b) in enumerate(pairs):
            resampled[row, batch] = wins_by_pair[row].resampled(counts[a], before[b]).mean(axis=0)
    rows = []
    for pair, wins, drawn in zip(pairs, wins_by_pair, resampled, strict=True):
        x, y, estimate = wins.x, wins.y, wins.observed().mean()
        variances = np.r_[x.variances(wins.beaten), y.variances(WinCounts(y, x).beaten)]
        sizes = np.r_[x.sizes, y.sizes]
        ends = bootstrap_interval(estimate, drawn, variances, sizes, interval, confidence)
        rows.append((*pair, estimate, *ends.clip(0, 1), _stratified_p(x, y, estimate)))
    table = pd.DataFrame(rows, columns=["a", "b", "estimate", "low", "high", "p"])
    table["p_adjusted"] = adjust(table["p"])
    table["better"] = winners(table, table["estimate"] - 0.5, 1 - confidence)
    warn_of_zero_width(table, "{a} over {b}")
    return table


def _stratified_p(x: Ranked, y: Ranked, estimate: float) -> float:
    """The normal law of the mean of U / (n_x n_y) over tasks, corrected for ties and continuity."""
    if min(x.sizes.min(), y.sizes.min()) < 2:
        return np.nan
    tied = (np.unique_counts(np.r_[a, b]).counts for a, b in zip(x.cells, y.cells, strict=True))
    ties = np.array([(counts.astype(float) ** 3 - counts).sum() for counts in tied])
    n, n_pairs = x.sizes + y.sizes, x.sizes * y.sizes
    spread = np.sqrt(((n + 1 - ties / (n * (n - 1))) / (12 * n_pairs)).sum())
    lead = abs(estimate - 0.5) * len(n) - 0.5 / n_pairs.min()
    return 2 * special.ndtr(-lead / spread) if lead > 0 else 1.0
