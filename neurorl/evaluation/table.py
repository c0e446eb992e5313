"""Check a table of scores and put its rows in one order."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurorl._checks import Label, counted, listing, natural_order, rows_of, source_of
from neurorl.evaluation.checks import LARGEST

ONLY_GROUP = "all"  # the task or target of a table that names none
MAX_NAMES = 200
_FEW_FALLS = 0.2  # of a log's steps; in shuffled rows half of them fall


class Keys(NamedTuple):
    """The columns that say whose score a row holds."""

    name: str  # algorithm or model
    group: str  # task or target
    unit: str  # run or subject


def from_arrays(arrays: Mapping[Label, Any]) -> pd.DataFrame:
    """rliable's `{name: runs x tasks}`. One axis is runs alone, and a third is steps."""
    parts = []
    for name, given in arrays.items():
        try:
            values = np.asarray(given, float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if not 1 <= values.ndim <= 3 or not values.size:
            raise ValueError(
                f"The scores of {name!r} must be an array of numbers, runs x tasks. For unequal "
                "numbers of runs, give a table with the columns algorithm, task, run and score."
            )
        places = np.indices(values.shape).reshape(values.ndim, -1)
        part = dict(zip(("run", "task", "step"), places, strict=False))
        if isinstance(given, pd.DataFrame):
            part["task"] = given.columns[part["task"]]
        parts.append(pd.DataFrame({"algorithm": [name] * values.size, **part}))
        parts[-1]["score"] = values.ravel()
    if len({part.shape[1] for part in parts}) != 1:
        raise ValueError("Give one array of scores for each algorithm, all with the same axes.")
    return pd.concat(parts, ignore_index=True)


def keys_of(table: pd.DataFrame) -> Keys:
    source = source_of(table)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{source}Several columns are called {repeated!r}. Keep one.")

    def first(*names: str, otherwise: str = "") -> str:
        if column := next((name for name in names if name in table.columns), otherwise):
            return column
        raise ValueError(
            f"{source}There is no column {' or '.join(map(repr, names))}; the columns are "
            f"{listing(table.columns, 30)}. Scores need algorithm, task, run and score, or "
            "model, target, subject and score. Rename yours, or use --column OURS=THEIRS."
        )

    name = first("algorithm", "model")
    unit = first("run", "subject") if name == "algorithm" else first("subject", "run")
    groups = ("task", "target") if unit == "run" else ("target", "task")
    first("score")
    if table.empty:
        raise ValueError("The table of scores has no rows.")
    return Keys(name, first(*groups, otherwise=groups[0]), unit)


def describe_rows(table: pd.DataFrame, keys: Keys, which: ArrayLike) -> str:
    """Where some rows are, and whose the first one is."""
    rows = table[np.asarray(which)]
    whose = ", ".join(f"{key} {rows[key].iloc[0]}" for key in (*keys, "step") if key in rows)
    return f"{rows_of(table, which)} ({'the first is ' * (len(rows) > 1)}{whose})"


def _places(values: pd.Series) -> np.ndarray:
    codes, labels = pd.factorize(values)
    keys = [natural_order(label) for label in labels.tolist()]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[codes]


def as_numbers(table: pd.DataFrame, keys: Keys, column: str, remedy: str = "") -> np.ndarray:
    """Text is always an error; NaN and infinity are if there is a `remedy`."""
    values = pd.to_numeric(table[column], errors="coerce").to_numpy(float, na_value=np.nan)
    if (text := np.isnan(values) & table[column].notna().to_numpy()).any():
        raise ValueError(
            f"Column {column!r} must hold numbers, but has {table[column][text].iloc[0]!r} in "
            f"{describe_rows(table, keys, text)}. Correct those cells."
        )
    values = np.where(np.abs(values) > LARGEST, np.inf, values)
    if remedy and (bad := ~np.isfinite(values)).any():
        where = describe_rows(table, keys, bad)
        raise ValueError(f"Column {column!r} is empty, NaN or infinite in {where}. {remedy}")
    return values


def sort_rows(table: pd.DataFrame, keys: Keys) -> tuple[pd.DataFrame, np.ndarray]:
    """Sort by group, name, unit and step. Also gives each row's codes for the first three."""
    for key in keys:
        if table[key].hasnans:
            where = describe_rows(table, keys, table[key].isna())
            raise ValueError(f"Column {key!r} is empty in {where}. Give every row its {key}.")
    codes = np.array([_places(table[key]) for key in (keys.group, keys.name, keys.unit)])
    if (n_names := codes[1].max() + 1) > MAX_NAMES:
        raise ValueError(
            f"Column {keys.name!r} has {n_names:,} names, and at most {MAX_NAMES} can be compared "
            "pair by pair. Check that it is the right column, or compare a selection."
        )
    columns = [*codes, *([table["step"].to_numpy()] if "step" in table else [])]
    order = np.lexsort(columns[::-1])
    same = np.all([np.diff(column[order]) == 0 for column in columns], axis=0)
    if same.any():
        repeated = np.zeros(len(table), bool)
        repeated[order[1:][same]] = repeated[order[:-1][same]] = True
        hint = "" if "step" in table else " If this is a training log, add a column 'step'."
        raise ValueError(
            f"There are duplicate scores in {describe_rows(table, keys, repeated)}. Keep one row "
            f"for each {keys.name}, {keys.group} and {keys.unit}: remove copies, or give "
            f"separate {keys.unit}s their own labels.{hint}"
        )
    return table.iloc[order], codes[:, order]


def require_rising_steps(table: pd.DataFrame, keys: Keys) -> None:
    """In a table that is otherwise in order, a run whose steps start again was resumed."""
    runs = table.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    steps = pd.Series(table["step"].to_numpy())
    change = steps.groupby(runs).diff()
    if not 0 < (falls := change < 0).sum() <= _FEW_FALLS * change.count():
        return
    stretch = falls.groupby(runs).cumsum()
    spans = steps.groupby([runs, stretch]).agg(["min", "max"]).sort_values("min")
    overlaps = spans["min"] <= spans["max"].groupby(level=0).shift()
    if overlaps.any():
        resumed = falls & np.isin(runs, spans.index[overlaps].get_level_values(0))
        raise ValueError(
            f"Column 'step' goes backwards in {describe_rows(table, keys, resumed)}, as when a "
            "run is resumed. Make its steps count on from where it stopped, or give the second "
            f"part its own {keys.unit}. If the rows are only out of order, sort them by step."
        )


def without_unscored_steps(table: pd.DataFrame, keys: Keys) -> tuple[pd.DataFrame, list[str]]:
    """Where every run of a log has empty scores between its evaluations, drop those rows.

    Empty scores that end a run, for longer than it ever waited before, are a failure and stay.
    """
    if not table["score"].hasnans:
        return table, []
    cell = table.groupby([keys.name, keys.group], dropna=False).ngroup().to_numpy()
    run = table.groupby(list(keys), dropna=False).ngroup().to_numpy()
    log = pd.DataFrame({"cell": cell, "run": run, "empty": table["score"].isna().to_numpy()})
    log = log.iloc[np.lexsort([table["step"], run])]
    n_before = (~log["empty"]).groupby(log["run"]).cumsum()  # scores, up to each row
    wait = log["empty"].groupby([log["run"], n_before]).transform("sum")
    is_last = n_before == n_before.groupby(log["run"]).transform("max")
    n_between = (log["empty"] & ~is_last).groupby(log["run"]).transform("sum")
    is_sparse = (n_between >= 2).groupby(log["cell"]).transform("all")
    longest = wait.where(~is_last).groupby(log["run"]).transform("max")
    unscored = (log["empty"] & is_sparse & (wait <= longest)).sort_index().to_numpy()
    if not unscored.any():
        return table, []
    rows = counted(int(unscored.sum()), "row")
    return table[~unscored], [f"Left out, as steps without an evaluation: {rows} with no score."]


def note_unused_groups(table: pd.DataFrame, keys: Keys) -> list[str]:
    """Name a column that splits the runs of every algorithm in the same way. It may be the task."""
    notes = []
    for column, values in table.drop(columns=[*keys, "score", "step"], errors="ignore").items():
        if values.dtype.kind not in "iO" or not all(map(pd.api.types.is_scalar, values)):
            continue
        if not 1 < values.nunique() <= len(table) / 2:
            continue
        counts = table.groupby([keys.name, column]).size().unstack(fill_value=0).to_numpy()
        if counts.min() >= 2 and (counts == counts[0]).all():
            notes.append(
                f"Column {column!r} groups the runs, but is not used, so its groups are pooled. If "
                f"they are tasks, say --column task={column}, or call it 'task'."
            )
    return notes


def settle_nonfinite(
    table: pd.DataFrame, keys: Keys, policy: str | float
) -> tuple[pd.DataFrame, list[str]]:
    """Replace or drop NaN and infinite scores as the caller chose, with a note that says so."""
    if policy not in ("error", "drop", "worst") and not (
        isinstance(policy, Real) and np.isfinite(policy)
    ):
        raise ValueError(f"nonfinite must be 'error', 'worst', 'drop' or a number; got {policy!r}.")
    remedy = (
        "Correct those cells, or set nonfinite (--nonfinite) to 'worst' for the lowest score on "
        f"that {keys.group}, to a number, or to 'drop', which flatters whatever diverged."
    )
    score = as_numbers(table, keys, "score", remedy * (policy == "error"))
    table, bad = table.assign(score=score), ~np.isfinite(score)
    if not bad.any():
        return table, []
    problem = f"Scores were NaN or infinite in {describe_rows(table, keys, bad)}"
    if policy == "drop":
        # A subject goes under every model, so that the rest stay paired.
        owner = [table[key].to_numpy() for key in (keys[1:] if keys.unit == "subject" else keys)]
        whole_units = pd.Series(bad).groupby(owner, dropna=False)
        kept = table[~whole_units.transform("any").to_numpy()]
        dropped = counted(int(whole_units.any().sum()), keys.unit)
        note = f"{problem}. Dropping them took out {dropped}, which flatters whatever diverged."
    else:
        lowest = table["score"].mask(bad).groupby(table[keys.group].to_numpy()).transform("min")
        kept = table.assign(score=np.where(bad, lowest if policy == "worst" else policy, score))
        kept = kept[kept["score"].notna()]
        floor = f"the lowest score on their {keys.group}" if policy == "worst" else policy
        note = f"{problem}. They count as {floor}."
    cells = [keys.name, keys.group]
    if len(kept[cells].drop_duplicates()) < len(table[cells].drop_duplicates()):
        raise ValueError(
            f"{problem}, which leaves some {keys.name} no score on a {keys.group}. "
            "Set nonfinite to the number that a failure should count as."
        )
    return kept, [note]
