"""A Gymnasium environment's observations: as numbers with bounds, or as rows of a table."""

from math import prod
from typing import Any

import numpy as np

from neurorl._checks import import_extra

LARGEST_BOUND = 1e30  # environments write "unbounded" as the largest float32


def is_continuous(space: Any) -> bool:
    return not all(whole for *_, whole in _dimensions(space))


def bounds_of(space: Any, low: Any, high: Any) -> np.ndarray:
    """Each dimension's low and high: as given, or else the space's. They may be infinite."""
    least, most, whole = np.array(_dimensions(space), float).T
    least = _per_dimension("low", least if low is None else low, len(whole))
    most = _per_dimension("high", most if high is None else high, len(whole))
    if not (least < most + whole).all():
        raise ValueError(f"low must be below high; got {least.tolist()} and {most.tolist()}.")
    bounds = np.array([least, most])
    return np.where(abs(bounds) < LARGEST_BOUND, bounds, np.copysign(np.inf, bounds))


class Binning:
    """Whole numbers keep their own bins. A continuous one gets `bins` even ones from `low` to
    `high`, and values beyond fall in the outer two."""

    def __init__(self, space: Any, bins: Any, low: Any, high: Any) -> None:
        least, most = bounds_of(space, low, high)
        whole = np.array([whole for *_, whole in _dimensions(space)])
        if (unbounded := np.isinf(most - least)).any():
            raise ValueError(
                f"low and high are needed, with {len(whole)} numbers each, to cut the observations "
                f"into bins: dimensions {np.flatnonzero(unbounded).tolist()} have no bounds."
            )
        counts = _per_dimension("bins", bins, len(whole))
        if not (np.isfinite(counts) & (counts >= 1) & (counts == counts.round())).all():
            raise ValueError(f"bins must be whole numbers of at least 1; got {bins}.")
        counts = np.where(whole, most - least + 1, counts)
        widths = np.where(whole, 1.0, (most - least) / counts)
        self.axes = list(zip(least.tolist(), widths.tolist(), map(int, counts), strict=True))
        self.n_states = prod(count for *_, count in self.axes)

    def __call__(self, observation: Any) -> int:
        state = 0
        for x, (low, width, count) in zip(numbers_in(observation), self.axes, strict=True):
            state = state * count + int(min(max((x - low) / width, 0), count - 1))
        return state


def _dimensions(space: Any) -> list[tuple[float, float, bool]]:
    """The least and the greatest value of each number observed, and whether it is whole."""
    spaces = import_extra("gymnasium.spaces", "gym")
    if isinstance(space, spaces.Discrete):
        return [(space.start, space.start + space.n - 1, True)]
    if isinstance(space, spaces.MultiDiscrete):
        return [
            (a, a + n - 1, True) for a, n in zip(space.start.flat, space.nvec.flat, strict=True)
        ]
    if isinstance(space, spaces.MultiBinary):
        return [(0, 1, True)] * prod(space.shape)
    if isinstance(space, spaces.Box):
        whole = space.dtype.kind != "f"
        return [(a, b, whole) for a, b in zip(space.low.flat, space.high.flat, strict=True)]
    if isinstance(space, spaces.Tuple):
        return [dimension for part in space for dimension in _dimensions(part)]
    if isinstance(space, spaces.Dict):
        return [dimension for key in sorted(space.keys()) for dimension in _dimensions(space[key])]
    raise ValueError(f"env has observations of the kind {space}, which cannot index a table.")


def numbers_in(observation: Any) -> list[Any]:
    if isinstance(observation, np.ndarray):
        return observation.ravel().tolist()
    if isinstance(observation, dict):
        observation = [observation[key] for key in sorted(observation)]
    if isinstance(observation, tuple | list):
        return [x for part in observation for x in numbers_in(part)]
    return [observation]


def _per_dimension(name: str, given: Any, n: int) -> np.ndarray:
    numbers = np.asarray(given)
    if numbers.shape not in [(), (n,)] or numbers.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be one number, or {n}; got {given}.")
    return np.full(n, numbers, float)
