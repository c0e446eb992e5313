"""Put the scores of different tasks on one scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, overload

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing, require_known
from neurorl.evaluation.scores import Scores, ScoresLike, as_scores
from neurorl.evaluation.table import ONLY_GROUP, from_arrays

Bounds: TypeAlias = str | pd.DataFrame | Mapping[Label, Any]


def bounds_by_task(scores: Scores, bounds: Bounds) -> dict[Label, tuple[float, float]]:
    """From "range", `{task: (low, high)}`, or a table of `task, low, high`."""
    group = scores.keys.group
    if isinstance(bounds, str):
        require_known("normalisation", bounds, ["range"])
        pooled = {task: np.concatenate(list(x.values())) for task, x in scores.values.items()}
        return {task: (x.min(), x.max()) for task, x in pooled.items()}
    if isinstance(bounds, pd.DataFrame):
        if not {group, "low", "high"} <= set(bounds.columns) or bounds[group].duplicated().any():
            raise ValueError(
                f"Reference scores need the columns {group}, low and high, and one row a {group}."
            )
        bounds = {task: ends for task, *ends in bounds[[group, "low", "high"]].itertuples(False)}
    if absent := [task for task in scores.groups if task not in bounds]:
        raise ValueError(
            f"There are no reference scores for the {group} {listing(map(repr, absent))}. "
            f"Add them, or remove that {group}."
        )
    by_task = {}
    for task in scores.groups:
        ends = pd.to_numeric(np.ravel(bounds[task]), errors="coerce")
        if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] >= ends[1]:
            raise ValueError(
                f"The reference scores of {task!r} must be two numbers, low and then a greater "
                f"high; got {bounds[task]!r}."
            )
        by_task[task] = float(ends[0]), float(ends[1])
    return by_task


@overload
def normalise(scores: Scores, reference: Bounds = ...) -> Scores: ...
@overload
def normalise(scores: Mapping[Label, Any], reference: Bounds = ...) -> pd.DataFrame: ...
def normalise(scores: ScoresLike, reference: Bounds = "range") -> Scores | pd.DataFrame:
    """The table with (score - low) / (high - low) on each task.

    `reference` is `{task: (low, high)}` or a table of `task, low, high`, such as random and human
    play. "range" takes the lowest and highest run on each task, so it depends on who takes part; a
    task on which all score alike then gives everyone 0.5.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    reference : dict
        As described above.

    Returns
    -------
    Scores or DataFrame
        The same kind of table as was given.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.normalise(scores, "range")
    """
    prepared = as_scores(scores)
    bounds, group = bounds_by_task(prepared, reference), prepared.keys.group
    shift = {x: low - 0.5 * (low == high) for x, (low, high) in bounds.items()}
    width = {x: high - low or 1.0 for x, (low, high) in bounds.items()}

    def rescaled(table: pd.DataFrame) -> pd.DataFrame:
        tasks = table[group] if group in table else pd.Series(ONLY_GROUP, table.index)
        low, span = (tasks.map(x).to_numpy(float) for x in (shift, width))
        return table.assign(score=(pd.to_numeric(table["score"]) - low) / span)

    if not isinstance(scores, Scores):
        return rescaled(scores if isinstance(scores, pd.DataFrame) else from_arrays(scores))
    curves = {
        task: old._replace(
            scores={k: (x - shift[task]) / width[task] for k, x in old.scores.items()}
        )
        for task, old in prepared.curves.items()
    }
    return replace(prepared, table=rescaled(prepared.table), curves=curves)
