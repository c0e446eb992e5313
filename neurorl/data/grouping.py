"""Columns that plainly group or order the rows, but were given no part."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from neurorl.data.order import changes

_FEWEST_ROWS = 4  # in a group, on average
_FEWEST_ROUNDS = 10
_GROUP = re.compile(r"(id|block|run|game|round|episode|visit)[\W_]*(id|n|no|nr|num|number)?", re.I)
_COUNTER = re.compile(r"(n|i)?[\W_]*trials?[\W_]*(id|idx|index|n|no|nr|num|number|count)?", re.I)


def codes_by(table: pd.DataFrame, keys: Collection[str]) -> np.ndarray:
    """A number for each combination of those keys that the table has."""
    codes = np.zeros(len(table), int)
    for name in (name for name in keys if name in table):
        firsts = np.flatnonzero(changes(table[name].array))  # labels come in long runs
        places, labels = pd.factorize(table[name].iloc[firsts], use_na_sentinel=False)
        codes = codes * len(labels) + places.repeat(np.diff(firsts, append=len(table)))
    return codes


def grouping_columns(table: pd.DataFrame, within: np.ndarray) -> list[str]:
    """Those that split a group of `within` into unbroken stretches, each with its own label.

    A column with a name such as `block` or `id` counts even where its labels take turns. So does
    any text whose labels come round in a fixed order, as those of animals run side by side do.
    """
    names, starts = [], changes(within)
    for name, values in table.items():
        head = values.iloc[:1000]
        is_measure = values.dtype.kind == "f" and (head.dropna() % 1 != 0).any()
        if is_measure or values.hasnans:
            continue
        stretches = np.flatnonzero(starts | changes(values.array))
        is_named = bool(_GROUP.fullmatch(str(name))) or _comes_round(head)
        if not is_named and len(stretches) * _FEWEST_ROWS > len(table):
            continue
        heads = pd.DataFrame({"group": within[stretches], "label": values.array[stretches]})
        n_groups = len(heads.drop_duplicates())
        is_unbroken = n_groups == len(stretches)
        if heads["group"].nunique() < n_groups <= len(table) / 2 and (is_named or is_unbroken):
            names.append(str(name))
    return names


def _comes_round(values: pd.Series) -> bool:
    codes, labels = pd.factorize(values)
    is_long = values.dtype.kind == "O" and len(values) >= _FEWEST_ROUNDS * len(labels)
    return is_long and np.array_equal(codes, np.arange(len(values)) % len(labels))


def unsorted_counters(table: pd.DataFrame, within: np.ndarray) -> list[str]:
    """Columns such as `TrialNumber` that fall somewhere within a group."""
    counters = [x for x in table.select_dtypes("number") if _COUNTER.fullmatch(str(x))]
    return [x for x in counters if (table[x].groupby(within).diff() < 0).any()]
