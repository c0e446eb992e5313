"""Neurons, fibres or regions within animals.

Each unit is fitted as a subject of its own, on all the trials that its animal had learnt from. Its
results are pooled with those of the animal's other units before anything is tested.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from neurorl._checks import Label, rows_of
from neurorl.data.columns import require_column, require_filled


class Units(NamedTuple):
    column: str
    owners: pd.DataFrame  # `subject` and the unit's column, by the label under which it is fitted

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
        return table["subject"].astype(str) + "/" + table[self.column].astype(str)


def split_units(
    trials: pd.DataFrame, unit: str, own: Sequence[str], shared: Sequence[str], carry_over: bool
) -> tuple[pd.DataFrame, Units]:
    """From a row for each trial and unit. `own` are a unit's columns, and `shared` an animal's.

    A unit that lacks a trial gets it with empty signals, since the animal still learnt from it.
    """
    if not own:
        raise ValueError("unit= says whose signal a row holds. Name the signal, with its event.")
    require_filled(require_column(trials, unit, "unit= must name a column."), "Name every unit.")
    require_column(trials, "trial", "With unit=, it says which rows are of the same trial.")
    table = trials.assign(**{name: 1 for name in ("subject", "session") if name not in trials})
    keys = [name for name in ("subject", "session", "trial", "step") if name in table]
    for name in keys:
        require_filled(table[name], f"Give every row its {name}.")
    for name in own:
        require_column(table, name, "Name the signal's column as it is in the table.")
    if (repeated := table.duplicated([*keys, unit])).any():
        raise ValueError(f"A trial comes twice for one {unit}, in {rows_of(table, repeated)}.")
    for name in (name for name in shared if name in table and name not in own):
        if (clash := table.duplicated(keys) & ~table.duplicated([*keys, name])).any():
            raise ValueError(
                f"Two units disagree on {name!r} in the same trial, in {rows_of(table, clash)}. If "
                "they were recorded apart, give them sessions of their own."
            )
    span = ["subject"] if carry_over else ["subject", "session"]
    recorded = table[[*span, unit]].drop_duplicates()
    experienced = table.drop_duplicates(keys).drop(columns=[unit, *own])
    every = recorded.merge(experienced, on=span).merge(table[[*keys, unit, *own]], how="left")
    owners = recorded[["subject", unit]].drop_duplicates()
    units = Units(unit, owners)
    units = Units(unit, owners.set_index(units.labels(owners).rename(None)))
    return every.assign(subject=units.labels(every)), units
