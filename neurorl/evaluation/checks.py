"""Checks of the statistics' arguments, and their limits."""

from collections.abc import Sequence
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from neurorl._checks import Label, require_count, require_known

MAX_RESAMPLES = 1_000_000
LARGEST = 1e100  # past this a run has diverged, and sums of squares would soon overflow
MAX_KEPT = 250_000_000  # numbers held at once: 2 GB


class EvaluationWarning(UserWarning):
    """The result is what was asked for, but needs care.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", nrl.evaluation.EvaluationWarning)
    """


def share(name: str, given: Any) -> float:
    if not isinstance(given, Real) or not 0 < float(given) < 1:
        raise ValueError(f"{name} must lie between 0 and 1; got {given!r}.")
    return float(given)


def resamples(given: Any, statistics: int = 1) -> int:
    """Fewer than 100 leave the tails empty; too many would not fit in memory."""
    return require_count(
        "n_resamples", given, 100, min(MAX_RESAMPLES, MAX_KEPT // max(statistics, 1))
    )


def finite(name: str, given: Any) -> np.ndarray:
    values = np.atleast_1d(np.asarray(given, float))
    if not values.size or not (np.abs(values) <= LARGEST).all():
        got = "NaN or infinity" if values.size else "nothing"
        raise ValueError(f"{name} must hold finite numbers; got {got}.")
    return values


def chosen_pairs(
    names: list[Label], pairs: Sequence[tuple[Any, Any]] | None
) -> list[tuple[Any, Any]]:
    if pairs is None:
        return list(combinations(names, 2))
    if not all(isinstance(x, tuple | list) and len(x) == 2 and x[0] != x[1] for x in pairs):
        raise ValueError(f"pairs must be a list of two different names each; got {pairs!r}.")
    return [
        (require_known("algorithm", a, names), require_known("algorithm", b, names))
        for a, b in pairs
    ]
