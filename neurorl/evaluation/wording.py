"""The words and checks behind errors that say what arrived, what was expected and what to do."""

import difflib
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

SOURCE = ["file", "line"]  # the index of a table that still knows where its rows came from


def listing(items: Iterable[Any], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def natural_order(label: Any) -> tuple[Any, ...]:
    """A key by which "m10" follows "m9"."""
    if isinstance(label, Real):
        return 0, label
    parts = re.split(r"(\d+)", str(label))
    return 1, [int(part) if k % 2 else part.lower() for k, part in enumerate(parts)], str(label)


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """One name, or several without repeats."""
    return (
        [names] if isinstance(names, str) else list(dict.fromkeys(() if names is None else names))
    )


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


def require_count(name: str, number: Any, least: int = 1, most: int | None = None) -> int:
    if not isinstance(number, Integral) or int(number) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {number!r}.")
    if most is not None and int(number) > most:
        raise ValueError(f"{name} must be at most {most:,}; got {number:,}.")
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
