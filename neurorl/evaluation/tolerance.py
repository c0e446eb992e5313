"""Tolerance intervals (Patterson et al. 2023): where future runs will fall."""

import warnings
from bisect import bisect_left
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurorl._checks import counted
from neurorl.evaluation.checks import EvaluationWarning, share
from neurorl.evaluation.scores import ScoresLike, as_scores


def _confidence(n: int, rank: Any, coverage: float) -> Any:
    """That the runs of this rank from either end enclose `coverage` of the distribution."""
    return np.nan_to_num(special.bdtr(n - 2 * rank, n, coverage))


def tolerance_interval(
    scores: ScoresLike, *, coverage: float = 0.9, confidence: float = 0.95
) -> pd.DataFrame:
    """Bounds that hold a share `coverage` of future runs, whatever their distribution.

    Gives `name, task, low, high, confidence`, at each `step` for training logs. The defaults need
    46 runs. With fewer, it warns and gives the range, with the `confidence` that this achieves.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    coverage : float
        The share of future runs that the bounds hold.
    confidence : float
        The probability that they hold at least that share.

    Returns
    -------
    DataFrame
        A row for each algorithm and task.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.tolerance_interval(scores)
    """
    prepared = as_scores(scores)
    coverage, confidence = share("coverage", coverage), share("confidence", confidence)
    parts = []
    for task, values in prepared.values.items():
        steps = {"step": prepared.curves[task].steps} if prepared.curves else {}
        for name, final in values.items():
            runs = np.sort(prepared.curves[task].scores[name] if steps else final[:, None], axis=0)
            n = len(runs)
            rank = max(int((_confidence(n, np.arange(1, n + 1), coverage) >= confidence).sum()), 1)
            low, high = runs[[rank - 1, -rank]] * (1 if n > 1 else np.nan)
            ends = {"low": low, "high": high, "confidence": _confidence(n, rank, coverage)}
            parts.append(pd.DataFrame({"name": name, prepared.keys.group: task, **steps, **ends}))
    table = pd.concat(parts, ignore_index=True)
    if (weakest := table["confidence"].min()) < confidence:
        needed = bisect_left(range(2**31), confidence, key=lambda n: _confidence(n, 1, coverage))
        warnings.warn(
            f"Enclosing {coverage:.0%} with {confidence:.0%} confidence takes "
            f"{counted(needed, prepared.keys.unit)}. Where there are fewer this is their range, "
            f"with a confidence as low as {weakest:.0%}.",
            EvaluationWarning,
            stacklevel=2,
        )
    return table
