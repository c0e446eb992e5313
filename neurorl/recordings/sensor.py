"""A sensor's response to brief pulses of dopamine."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter


class Kinetics(NamedTuple):
    """h(t) ∝ exp(−t/decay) − exp(−t/rise), from `latency` after the event, with a peak of 1."""

    rise: float
    decay: float
    latency: float = 0.0

    def checked(self) -> "Kinetics":
        if not 0 < self.rise < self.decay:
            raise ValueError(f"A sensor needs 0 < rise < decay; got {self.rise} and {self.decay}.")
        return self

    def respond(self, grid: np.ndarray, times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Σ size·h(t − time) on an even grid, for each column of `sizes`. No time is rounded."""
        onsets = times + self.latency
        first = np.searchsorted(grid, onsets)
        seen = first < len(grid)
        first, lag, sizes = first[seen], grid[first[seen]] - onsets[seen], sizes[seen]
        step = (grid[-1] - grid[0]) / (len(grid) - 1)
        peak = np.log(self.decay / self.rise) / (1 / self.rise - 1 / self.decay)
        height = np.exp(-peak / self.decay) - np.exp(-peak / self.rise)
        total = np.zeros((sizes.shape[1], len(grid)))
        for sign, tau in ((1, self.decay), (-1, self.rise)):
            pulses = np.zeros_like(total)
            np.add.at(pulses.T, first, sizes * np.exp(-lag / tau)[:, None])
            total += lfilter([sign / height], [1, -np.exp(-step / tau)], pulses)
        return total.T
