"""A sensor's response to brief pulses of dopamine, and its estimation from a recording."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from neurorl.engine._numba.compiler import compiled
from neurorl.observations.drift import without_drift

BOUNDS = {"rise": (0.005, 2.0), "decay": (0.02, 10.0), "latency": (0.0, 1.0)}


class Pulses(NamedTuple):
    """Pulses of size 1, as an even grid sees them."""

    first: np.ndarray  # the point at which each is first seen; the grid's length if never
    heights: np.ndarray  # pulses x 3: h there, then its decaying and rising parts a point later
    kept: np.ndarray  # the shares of those two parts that last from one point to the next


class Kinetics(NamedTuple):
    """h(t) ∝ exp(−t/decay) − exp(−t/rise), from `latency` after the event, with a peak of 1."""

    rise: float
    decay: float
    latency: float = 0.0

    def checked(self) -> "Kinetics":
        if not 0 < self.rise < self.decay:
            raise ValueError(f"A sensor needs 0 < rise < decay; got {self.rise} and {self.decay}.")
        return self

    def pulses(self, grid: np.ndarray, times: np.ndarray, binned: bool = False) -> Pulses:
        """No time is rounded. If `binned`, each point is the mean since the point before."""
        onsets, taus = times + self.latency, np.array([self.decay, self.rise])
        first, step = np.searchsorted(grid, onsets), (grid[-1] - grid[0]) / (len(grid) - 1)
        lag = np.maximum(grid[np.minimum(first, len(grid) - 1)] - onsets, 0)[:, None]
        left, kept = np.exp(-lag / taus), np.exp(-step / taus)
        at_first, at_next = left, left * kept
        if binned:
            at_first = (np.exp(-np.maximum(lag - step, 0) / taus) - left) * taus / step
            at_next = left * (1 - kept) * taus / step
        peak = np.log(self.decay / self.rise) / (1 / self.rise - 1 / self.decay)
        height = np.exp(-peak / self.decay) - np.exp(-peak / self.rise)
        return Pulses(first, np.column_stack([at_first @ [1, -1], at_next]) / height, kept)

    def respond(
        self, grid: np.ndarray, times: np.ndarray, sizes: np.ndarray, binned: bool = False
    ) -> np.ndarray:
        """Σ size·h(t − time) on an even grid, for each column of `sizes`."""
        order = np.argsort(times, kind="stable")
        pulses = self.pulses(grid, times[order], binned)
        total = np.empty((sizes.shape[1], len(grid)))
        for row, own in zip(total, np.array(sizes[order].T, float, order="C"), strict=True):
            _convolve(row, *pulses, own)
        return total.T


def convolve(
    row: np.ndarray, first: np.ndarray, heights: np.ndarray, kept: np.ndarray, sizes: np.ndarray
) -> None:
    """Fill a row with the response to pulses that are in order. h is two first-order recursions."""
    decaying, rising, pulse = 0.0, 0.0, 0
    for i in range(len(row)):
        row[i] = decaying - rising
        decaying, rising = decaying * kept[0], rising * kept[1]
        while pulse < len(first) and first[pulse] <= i:
            row[i] += sizes[pulse] * heights[pulse, 0]
            decaying += sizes[pulse] * heights[pulse, 1]
            rising += sizes[pulse] * heights[pulse, 2]
            pulse += 1
        if abs(decaying) + abs(rising) < 1e-100:  # numbers near underflow are slow
            decaying = rising = 0.0


_convolve = compiled("the sensor's response")(convolve)


class BinnedSession:
    """A recording in even bins, with the times of its events and their sizes.

    `grid` has the end of each bin, and `signal` the mean of each bin in `seen`. Each `block` of
    those has an offset of its own.
    """

    def __init__(
        self,
        grid: np.ndarray,
        seen: np.ndarray,
        signal: np.ndarray,
        block: np.ndarray,
        times: np.ndarray,
        sizes: np.ndarray,
    ) -> None:
        self.grid, self.seen, self.block, self.times, self.sizes = grid, seen, block, times, sizes
        self.signal = without_drift(signal[None], block)[0]

    def beside(self, times: np.ndarray, sizes: np.ndarray) -> "BinnedSession":
        """With further pulses, whose regressors come last."""
        both = np.append(self.times, times), block_diag(self.sizes, sizes)
        return BinnedSession(self.grid, self.seen, self.signal, self.block, *both)

    def design(self, kinetics: Kinetics) -> np.ndarray:
        rows = kinetics.respond(self.grid, self.times, self.sizes, binned=True).T
        return without_drift(rows.take(self.seen, axis=1), self.block)


class EventRegression:
    """Some sessions' signal on their events, through a sensor whose kinetics are searched for."""

    def __init__(self, sessions: Sequence[BinnedSession]) -> None:
        self.sessions, self.y = sessions, np.concatenate([x.signal for x in sessions])

    def solve(self, kinetics: Kinetics, training: Any = True) -> tuple[np.ndarray, np.ndarray]:
        """The weights that fit the training bins, and every bin's residual."""
        x = np.hstack([session.design(kinetics) for session in self.sessions])
        weights = np.linalg.lstsq((trained := x * training) @ x.T, trained @ self.y)[0]
        return weights, self.y - weights @ x

    def search(self, start: Kinetics | None = None, training: Any = True) -> Kinetics:
        import lmfit

        if start is None:
            starts = [Kinetics(x / 5, x, lag) for x in (0.1, 0.4, 1.6) for lag in (0.02, 0.3)]
            start = min(starts, key=lambda kinetics: np.sum(self.solve(kinetics)[1] ** 2))
        scale = training / np.linalg.norm(self.y)
        optimum = lmfit.minimize(
            lambda params: self.solve(_kinetics(params), training)[1] * scale,
            as_parameters(start),
            "least_squares",
            x_scale=0.1,
            ftol=1e-7,
        )
        return _kinetics(optimum.params)


def as_parameters(kinetics: Kinetics) -> Any:
    """As lmfit's `Parameters`."""
    import lmfit

    params = lmfit.Parameters()
    for name, value in kinetics._asdict().items():
        params.add(name, value, min=BOUNDS[name][0], max=BOUNDS[name][1])
    return params


def _kinetics(params: Any) -> Kinetics:
    """h is the same if its time constants swap, and undefined if they are equal."""
    rise, decay = sorted([params["rise"].value, params["decay"].value])
    return Kinetics(rise, max(decay, rise * (1 + 1e-6)), params["latency"].value)
