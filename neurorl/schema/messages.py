"""Errors that say what arrived, what was expected and what to do."""

import difflib
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

SOURCE = ["file", "line"]  # the index of a table that still knows where its rows came from


def listing(items: Iterable[Any], most: int = 8) -> str:
    found = [str(item) for item in items]
    return ", ".join(found[:most]) + (f" and {len(found) - most} more" if found[most:] else "")


def suggestion(name: Any, known: Iterable[Any]) -> str:
    spellings = {str(item).lower(): item for item in known}
    nearest = difflib.get_close_matches(str(name).lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def require_known(kind: str, name: Any, known: Iterable[Any]) -> Any:
    known = list(known)
    if name not in known:
        choices = f"Choose from: {listing(known, 30)}." if known else "There are none."
        raise ValueError(f"Unknown {kind} {name!r}.{suggestion(name, known)} {choices}")
    return name


def require_count(name: str, number: Any, least: int = 1) -> int:
    if not isinstance(number, Integral) or int(number) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {number!r}.")
    return int(number)


def source_of(table: pd.DataFrame | pd.Series) -> str:
    """A prefix that names the table's files, if it knows them."""
    if list(table.index.names) != SOURCE or table.empty:
        return ""
    return listing(table.index.unique("file"), 3) + ": "


def rows_of(table: pd.DataFrame | pd.Series, which: Any) -> str:
    """Name some rows: by file and line where known, else by the table's index."""
    index = table.index[np.asarray(which)]
    plural = "s" * (len(index) > 1)
    if list(index.names) != SOURCE:
        return f"row{plural} {listing(index)}"
    files = index.get_level_values("file")
    lines = index.get_level_values("line")[files == files[0]]
    elsewhere = f", and {len(index) - len(lines)} in other files" * (len(lines) < len(index))
    return f"line{plural} {listing(lines)} of {files[0]}{elsewhere}"


def require_column(table: pd.DataFrame, name: str, remedy: str = "") -> pd.Series:
    if name not in table.columns:
        remedy = remedy or (
            f"Say which column it is with --column {name}=THEIRS, "
            f"or columns={{{name!r}: ...}} in read_trials."
        )
        raise ValueError(
            f"{source_of(table)}There is no column {name!r}.{suggestion(name, table.columns)} "
            f"The columns are: {listing(table.columns, 30)}. {remedy}"
        )
    if isinstance(found := table[name], pd.DataFrame):
        raise ValueError(f"{source_of(table)}Several columns are called {name!r}. Keep one.")
    return found
