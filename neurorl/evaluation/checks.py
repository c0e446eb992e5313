"""Checks of arguments, and the wording of errors. This layer imports nothing else of ours."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np

Seed = int | np.random.Generator | np.random.SeedSequence | None

MAX_RESAMPLES = 1_000_000
LARGEST = 1e100  # past this a run has diverged, and sums of squares would soon overflow
MAX_KEPT = 250_000_000  # numbers held at once: 2 GB


class EvaluationWarning(UserWarning):
    """The result is what was asked for, but needs care."""


def in_words(items: Iterable[Any], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def one_of(kind: str, given: Any, known: Iterable[Any]) -> Any:
    known = list(known)
    if given in known:
        return given
    nearest = get_close_matches(str(given).lower(), map(str, known), n=1)
    hint = "".join(f" Did you mean {word!r}?" for word in nearest)
    raise ValueError(f"Unknown {kind} {given!r}.{hint} There are {in_words(map(repr, known), 30)}.")


def share(name: str, given: Any) -> float:
    if not isinstance(given, Real) or not 0 < float(given) < 1:
        raise ValueError(f"{name} must lie between 0 and 1; got {given!r}.")
    return float(given)


def whole(name: str, given: Any, least: int = 1, most: int = MAX_RESAMPLES) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}; got {given!r}.")
    return int(given)


def resamples(given: Any, statistics: int = 1) -> int:
    """Fewer than 100 leave the tails empty; too many would not fit in memory."""
    return whole("n_resamples", given, 100, min(MAX_RESAMPLES, MAX_KEPT // max(statistics, 1)))


def finite(name: str, given: Any) -> np.ndarray:
    values = np.atleast_1d(np.asarray(given, float))
    if not values.size or not (np.abs(values) <= LARGEST).all():
        got = "NaN or infinity" if values.size else "nothing"
        raise ValueError(f"{name} must hold finite numbers; got {got}.")
    return values


def chosen_pairs(
    names: list[Any], pairs: Sequence[tuple[Any, Any]] | None
) -> list[tuple[Any, Any]]:
    if pairs is None:
        return list(combinations(names, 2))
    if not all(isinstance(x, tuple | list) and len(x) == 2 and x[0] != x[1] for x in pairs):
        raise ValueError(f"pairs must be a list of two different names each; got {pairs!r}.")
    return [(one_of("algorithm", a, names), one_of("algorithm", b, names)) for a, b in pairs]
