"""Scores in the one form that every method reads."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neurorl._checks import Label, counted, listing, natural_order, require_known
from neurorl.evaluation.checks import EvaluationWarning
from neurorl.evaluation.grid import Curves, Log, on_one_grid
from neurorl.evaluation.table import (
    ONLY_GROUP,
    Keys,
    as_numbers,
    from_arrays,
    keys_of,
    note_unused_groups,
    require_rising_steps,
    settle_nonfinite,
    sort_rows,
    without_unscored_steps,
)


@dataclass(repr=False)
class Scores:
    """Checked scores, one for each run or subject. Make them with `prepare`.

    Attributes
    ----------
    table : DataFrame
        A row for each run or subject.
    names, groups : list
        The algorithms or models, and the tasks or targets.
    values : dict
        The scores by group, then by name.
    paired : bool
        Whether the same subjects are under each name.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> nrl.evaluation.prepare(scores).names
    ['a', 'b']
    """

    keys: Keys
    table: pd.DataFrame  # sorted by group, name and unit
    rows: dict[Label, dict[Label, slice]]  # by group, then by name
    curves: dict[Label, Curves] = field(default_factory=dict)  # by task, if there were steps
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.values = self.split("score")
        self.groups = list(self.rows)
        self.names = sorted({x for names in self.rows.values() for x in names}, key=natural_order)
        self.paired = self.keys.unit == "subject"

    def __repr__(self) -> str:
        return "\n".join([*self.notes, repr(self.table)])

    def group(self, name: Label) -> Any:
        """The task or target of this name. None stands for the only one."""
        only = name is None and len(self.groups) == 1
        return self.groups[0] if only else require_known(self.keys.group, name, self.groups)

    def title(self, group: Label) -> str:
        """What to call a task or target. One that the table never named has no title."""
        if isinstance(group, str):
            return "" if self.groups == [ONLY_GROUP] else group
        return f"{self.keys.group} {group}" if len(self.groups) > 1 else ""

    def split(self, column: str) -> dict[Label, dict[Label, np.ndarray]]:
        """A column's values by group, then by name."""
        values = self.table[column].to_numpy()
        return {
            group: {name: values[rows] for name, rows in names.items()}
            for group, names in self.rows.items()
        }

    def pools(self) -> Iterator[tuple[dict[str, Any], dict[Label, list[np.ndarray]]]]:
        """What to aggregate, with its label: all tasks at once, but each target alone."""
        if self.paired:
            for group, values in self.values.items():
                yield {self.keys.group: group}, {name: [x] for name, x in values.items()}
        else:
            yield {}, {name: [x[name] for x in self.values.values()] for name in self.names}


ScoresLike: TypeAlias = Scores | pd.DataFrame | Mapping[Label, Any]


def prepare(
    scores: ScoresLike, *, nonfinite: str | float = "error", curve_score: str = "final"
) -> Scores:
    """Check a table, or rliable's `{name: runs x tasks}`. Every method takes the result.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    nonfinite : str or float
        NaN and infinite scores are an "error", count as the "worst" score on their task or as a
        given number, or "drop" their run.
    curve_score : str
        With a column `step`, a run scores its "final" value or its "mean" over training.

    Returns
    -------
    Scores
        The checked scores.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.prepare(scores)
    """
    if isinstance(scores, Scores):
        return scores
    require_known("curve_score", curve_score, ("final", "mean"))
    if not isinstance(scores, pd.DataFrame | Mapping):
        raise ValueError(
            f"Scores must be a DataFrame or {{name: runs x tasks}}; got {type(scores).__name__}."
        )
    table = scores if isinstance(scores, pd.DataFrame) else from_arrays(scores)
    keys = keys_of(table)
    notes: list[str] = []
    if not (has_groups := keys.group in table):
        table = table.assign(**{keys.group: ONLY_GROUP})
    if "step" in table:
        table = table.assign(step=as_numbers(table, keys, "step", "Give every row its step."))
        require_rising_steps(table, keys)
        table, notes = without_unscored_steps(table, keys)
    table, settled = settle_nonfinite(table, keys, nonfinite)
    notes += settled
    table, codes = sort_rows(table, keys)
    starts = _starts(codes)
    # A log's other columns change along it, so its last row stands for the run.
    runs = table.iloc[starts[1:] - 1]
    if not has_groups and keys.unit == "run":
        notes += note_unused_groups(runs, keys)
    prepared = Scores(keys, runs, _cells(runs, keys, codes[:2, starts[:-1]]), notes=notes)
    if prepared.paired:
        require_same_units(prepared)
    else:
        _require_same_tasks(prepared)
    if len(runs) < len(table):
        return _from_logs(prepared, table, starts, curve_score)
    if "step" in runs and runs.groupby(keys.group)["step"].nunique().max() > 1:
        notes.append("Runs were scored at different steps, so their budgets were not equal.")
    return prepared


def as_scores(scores: ScoresLike) -> Scores:
    """For methods that return a bare table, and so have no other place for the notes."""
    prepared = prepare(scores)
    if prepared is not scores:
        for note in prepared.notes:
            warnings.warn(note, EvaluationWarning, stacklevel=3)
    return prepared


def _starts(codes: np.ndarray) -> np.ndarray:
    """Where each stretch of equal codes starts, and where the last one ends."""
    return np.flatnonzero(np.r_[True, np.diff(codes).any(axis=0), True])


def _cells(runs: pd.DataFrame, keys: Keys, codes: np.ndarray) -> dict[Label, dict[Label, slice]]:
    starts = _starts(codes)
    groups, names = (runs[key].iloc[starts[:-1]].tolist() for key in (keys.group, keys.name))
    rows: dict[Label, dict[Label, slice]] = {}
    for group, name, ends in zip(groups, names, pairwise(starts), strict=True):
        rows.setdefault(group, {})[name] = slice(*ends)
    return rows


def _require_same_tasks(scores: Scores) -> None:
    kind, group, _ = scores.keys
    for name in scores.names:
        if absent := [task for task, names in scores.rows.items() if name not in names]:
            raise ValueError(
                f"The {kind} {name!r} has no rows for the {group} {listing(map(repr, absent))}. "
                f"Check the spelling, add those runs, or remove that {group} for every {kind}."
            )


def require_same_units(scores: Scores) -> None:
    kind, group, unit = scores.keys
    for label, units in scores.split(unit).items():
        everyone = set().union(*(x.tolist() for x in units.values()))
        for name, present in units.items():
            if absent := sorted(everyone - set(present.tolist()), key=natural_order):
                raise ValueError(
                    f"The {kind} {name!r} has no row for the {unit} {listing(map(repr, absent))} "
                    f"under the {group} {label!r}. Pairing needs every {unit} under every {kind}: "
                    f"add those rows, or remove that {unit} from the {group}."
                )


def _from_logs(runs: Scores, table: pd.DataFrame, starts: np.ndarray, curve_score: str) -> Scores:
    steps, values = (np.split(table[x].to_numpy(), starts[1:-1]) for x in ("step", "score"))
    every = list(map(Log, runs.table[runs.keys.unit].tolist(), steps, values))
    curves, notes, score = {}, list(runs.notes), []
    for task, names in runs.rows.items():
        logs = {name: every[rows] for name, rows in names.items()}
        curves[task] = on_one_grid(task, logs)
        first, last = curves[task].steps[[-1 if curve_score == "final" else 0, -1]]
        score += [log.mean_between(first, last) for name in logs for log in logs[name]]
    if cut := sorted((x for x in curves.values() if x.lost), key=lambda x: -x.lost):
        others = (
            f" Logs were cut less on {counted(len(cut) - 1, 'other task')}." if len(cut) > 1 else ""
        )
        notes.append(cut[0].why_lost + others)
    return Scores(
        runs.keys, runs.table.drop(columns="step").assign(score=score), runs.rows, curves, notes
    )


def runs_by_name(scores: Scores) -> dict[Label, list[np.ndarray]]:
    """Each algorithm's runs on each task, for the methods that take runs as independent."""
    if scores.paired:
        raise ValueError(
            "This method compares independent runs, but these are the same subjects under each "
            "model. Use compare or model_selection, which keep them paired."
        )
    return next(scores.pools())[1]
