"""Neurons, fibres or regions within animals, from a table with a row for each trial and unit.

A fit takes each unit as a subject of its own, on all the trials that its animal had learnt from.
Its results are pooled with those of the animal's other units before anything is tested. A model
of the group takes each unit as one more signal of its animal.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import Label, rows_of
from neurorl.data.columns import numbers_of, require_column, require_filled


class Units(NamedTuple):
    column: str
    owners: pd.DataFrame  # `subject` and the unit's column, by the label under which it is fitted
    given: pd.DataFrame  # the user's table, whose rows come first in the one that is fitted

    def animal(self, label: Label) -> Label:
        return self.owners["subject"].loc[label]

    def relabel(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the animal as `subject`, and the unit beside it."""
        owners = self.owners.loc[table["subject"]].set_index(table.index)
        return pd.concat(
            [owners, table.drop(columns=["subject", self.column], errors="ignore")], axis=1
        )

    def labels(self, table: pd.DataFrame) -> pd.Series:
        """Under which the rows of a relabelled table were fitted."""
        return _labels(table, self.column)

    def restore(self, fitted: pd.DataFrame) -> pd.DataFrame:
        """The user's own rows, with the columns that the fitted table has gained."""
        gained = fitted.drop(columns=[*self.given, "subject", "session"]).sort_index()
        return self.given.assign(**{k: x.array[: len(self.given)] for k, x in gained.items()})


def split_units(
    trials: pd.DataFrame, unit: str, signals: Sequence[str], shared: Sequence[str], carry_over: bool
) -> tuple[pd.DataFrame, Units]:
    """Each unit as a subject. It must agree with its animal's other units on the `shared` columns.

    A unit that lacks a trial gets it with empty signals, since the animal still learnt from it.
    """
    table = _checked(trials, unit, signals, shared)
    keys, span = _keys(table), ["subject"] if carry_over else ["subject", "session"]
    every = table[[*span, unit]].drop_duplicates().merge(_trials(table, [unit, *signals]), on=span)
    both = pd.concat([table, every], ignore_index=True).drop_duplicates([*keys, unit])
    # In the order of `every`, which has each unit's trials together, as its animal had them.
    in_order = every[[*keys, unit]].merge(both[[*keys, unit]].reset_index(names="_row"))["_row"]
    owners = every[["subject", unit]].drop_duplicates()
    units = Units(unit, owners.set_index(_labels(owners, unit).rename(None)), trials.copy(False))
    return both.assign(subject=_labels(both, unit)).loc[in_order.array], units


def join_units(
    trials: pd.DataFrame, unit: str, signals: Mapping[str, str], shared: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each trial, and the new signals: those of each animal's first unit, and so on."""
    table = _checked(trials, unit, list(signals), shared)
    keys = _keys(table)
    number = table.groupby(["subject", unit], observed=True).ngroup()
    place = number - number.groupby(table["subject"], observed=True).transform("min") + 1
    wide = table.assign(**{unit: place}).pivot(index=keys, columns=unit, values=list(signals))
    wide = wide.dropna(axis=1, how="all")
    events = {f"{name} of {unit} {k}": signals[name] for name, k in wide.columns}
    wide = wide.set_axis(list(events), axis=1)
    return _trials(table, [unit, *signals]).join(wide, on=keys), events


def require_agreement(table: pd.DataFrame, names: Sequence[str]) -> None:
    """These columns are an animal's, so all its units must have the same in a trial."""
    keys = _keys(table)
    repeated = table.duplicated(keys)
    for name in names:
        if (clash := repeated & ~table.duplicated([*keys, name])).any():
            raise ValueError(
                f"Two units disagree on {name!r} in the same trial, in {rows_of(table, clash)}. If "
                "they were recorded apart, give them sessions of their own."
            )


def _trials(table: pd.DataFrame, dropped: list[str]) -> pd.DataFrame:
    """The first row of each trial. The first unit may lack early trials, so they are sorted."""
    rows = table.drop_duplicates(_keys(table)).drop(columns=dropped)
    session = rows.groupby(["subject", "session"], sort=False, observed=True).ngroup()
    return rows.iloc[np.lexsort([numbers_of(rows["trial"]), session])]


def _labels(table: pd.DataFrame, unit: str) -> pd.Series:
    return table["subject"].astype(str) + "/" + table[unit].astype(str)


def _keys(table: pd.DataFrame) -> list[str]:
    """The columns that say which rows are of the same trial."""
    require_column(table, "trial", "With unit=, it says which rows are of the same trial.")
    return [name for name in ("subject", "session", "trial", "step") if name in table]


def _checked(
    trials: pd.DataFrame, unit: str, signals: Sequence[str], shared: Sequence[str]
) -> pd.DataFrame:
    """With a subject and a session."""
    if not signals:
        raise ValueError("unit= says whose signal a row holds. Name the signal, with its event.")
    require_filled(require_column(trials, unit, "unit= must name a column."), "Name every unit.")
    table = trials.assign(**{name: 1 for name in ("subject", "session") if name not in trials})
    for name in _keys(table):
        require_filled(table[name], f"Give every row its {name}.")
    for name in signals:
        require_column(table, name, "Name the signal's column as it is in the table.")
    if (repeated := table.duplicated([*_keys(table), unit])).any():
        raise ValueError(f"A trial comes twice for one {unit}, in {rows_of(table, repeated)}.")
    require_agreement(table, [name for name in shared if name in table and name not in signals])
    return table
