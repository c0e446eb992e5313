"""The order of labels: subjects, sessions, states and choices."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing, natural_order, rows_of, source_of

BIN_IT = "If it is a continuous measure, cut it into a few bins first."
_DIGITS = re.compile(r"(\d+)")


def sorted_labels(values: Any) -> list[Any]:
    """The distinct labels, with "m9" before "m10". Empty cells turn 1 into 1.0; that is undone."""
    distinct = pd.Series(pd.Series(values).unique()).dropna().tolist()
    whole = [int(x) if isinstance(x, float) and x.is_integer() else x for x in distinct]
    return sorted(whole, key=natural_order)


def few_labels(values: pd.Series, most: int, remedy: str = "") -> list[Any]:
    """The sorted labels of a column that must not be a continuous measure."""
    if len(distinct := values.dropna().unique()) > most:
        raise ValueError(
            f"{source_of(values)}Column {values.name!r} has {len(distinct):,} distinct values; the "
            f"limit is {most:,}. {BIN_IT} {remedy}".strip()
        )
    return sorted_labels(distinct)


def codes_of(values: pd.Series, labels: Any) -> np.ndarray:
    """Each value's place among the labels: -1 if it is empty, -2 if it is not among them."""
    codes, distinct = pd.factorize(values)
    places = {label: k for k, label in enumerate(labels)}
    return np.array([*(places.get(x, -2) for x in distinct.tolist()), -1])[codes]


def option_labels(values: pd.Series, n_options: int, remedy: str) -> list[Any]:
    """A label for each of a choice's options, including those that were never taken."""
    labels = sorted_labels(values)
    if len(labels) > n_options:
        counts = values.value_counts()
        tally = listing((f"{label!r} ({counts[label]:,} rows)" for label in labels), 12)
        rarest = min(labels, key=lambda label: counts[label])
        raise ValueError(
            f"{source_of(values)}Column {values.name!r} has {len(labels)} labels but the task has "
            f"{n_options} options: {tally}; {rarest!r} is in {rows_of(values, values == rarest)}. "
            "If one marks missed trials, name it with --missed LABEL, or missed= in read_trials. "
            + remedy
        )
    for first in (0, 1):
        if set(labels) <= set(numbered := range(first, first + n_options)):
            return list(numbered)
    return [*labels, *(f"unused option {k}" for k in range(len(labels), n_options))]


def session_order(values: pd.Series, matters: bool) -> list[Any]:
    """Sessions by number or date, else as they first appear."""
    seen = pd.Series(values.unique()).tolist()
    if not all(isinstance(label, str) for label in seen):
        return sorted(seen, key=natural_order)
    numbers = [_DIGITS.findall(label) for label in seen]
    alike = len({_DIGITS.sub("0", label.lower()) for label in seen}) == 1
    if alike and all(len(digits) < 3 or len(digits[0]) == 4 for digits in numbers):
        return sorted(seen, key=natural_order)
    orders = {order for day_first in (True, False) if (order := _by_date(seen, day_first))}
    if len(orders) > 1 and matters:
        raise ValueError(
            f"{source_of(values)}The sessions {listing(seen, 4)} fall in one order if the day "
            "comes first and in another if the month does. Write the dates as YYYY-MM-DD."
        )
    return list(orders.pop()) if len(orders) == 1 else seen


def _by_date(labels: list[str], day_first: bool) -> tuple[str, ...]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        dates = pd.to_datetime(labels, dayfirst=day_first, errors="coerce")
    return () if dates.hasnans else tuple(labels[k] for k in dates.argsort())
