"""The slow trend of a photometry channel."""

from itertools import combinations

import lmfit
import numpy as np
from scipy.optimize import nnls
from scipy.signal import butter, sosfiltfilt

_N_BINS = 2000  # the means to which a bleaching curve is fitted
_SLOWEST = 5.0  # the longest time constant of bleaching, in lengths of the recording
_FASTEST = 15.0  # the shortest, in seconds; a faster curve would fit the first transient
_HIGH_PASS = 0.001  # Hz


def _bin_means(time: np.ndarray, values: np.ndarray, n_bins: int) -> tuple[np.ndarray, ...]:
    """The mean time, mean value and number of samples in each bin that has any."""
    first = np.unique(np.searchsorted(time, np.linspace(time[0], time[-1], n_bins, endpoint=False)))
    counts = np.diff(first, append=len(time))
    return np.add.reduceat(time, first) / counts, np.add.reduceat(values, first) / counts, counts


def _exponential_trend(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """lmfit searches the two time constants; given those, the amplitudes are linear.

    Both have the sign of the overall change, so that the curve cannot bend to fit slow dopamine.
    """
    centres, y, counts = _bin_means(time, values, _N_BINS)
    x = (centres - time[0]) / (time[-1] - time[0])
    weights, level, spread = np.sqrt(counts / counts.mean()), values.mean(), y.std() or 1.0
    standard = weights * (y - level) / spread
    direction = 1.0 if (weights * standard) @ x <= 0 else -1.0

    def fitted(params: lmfit.Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rates = np.exp([params["slow"], params["fast"]])
        design = np.exp(-np.outer(x, rates))
        design = (design - np.average(design, 0, counts)) * weights[:, None]
        sizes = direction * nnls(direction * design, standard)[0]
        return rates, sizes, design @ sizes - standard

    low, high = -np.log(_SLOWEST), np.log(max((time[-1] - time[0]) / _FASTEST, 1))
    starts = [
        lmfit.create_params(
            slow={"value": slow, "min": low, "max": high},
            fast={"value": fast, "min": low, "max": high},
        )
        for slow, fast in combinations(np.linspace(low, high, 7)[1:-1], 2)
    ]
    start = min(starts, key=lambda params: np.sum(fitted(params)[2] ** 2))
    rates, sizes, _ = fitted(lmfit.minimize(lambda p: fitted(p)[2], start, "least_squares").params)
    knots = np.linspace(0, 1, 10 * _N_BINS)
    curve = (
        np.exp(-np.outer(knots, rates)) - np.average(np.exp(-np.outer(x, rates)), 0, counts)
    ) @ sizes
    return np.interp(time, time[0] + knots * (time[-1] - time[0]), level + spread * curve)


def _slow_trend(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a high-pass filter would remove, found on one-second means so that it spans gaps."""
    grid = np.arange(time[0] + 0.5, time[-1] + 1)
    centres, means, _ = _bin_means(time, values, len(grid))
    means = np.interp(grid, centres, means)
    sections = butter(2, _HIGH_PASS, fs=1, output="sos")
    return np.interp(time, grid, sosfiltfilt(sections, means, padtype="even", padlen=len(grid) - 1))


def _no_trend(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.full(len(time), values.mean())


TRENDS = {"exponential": _exponential_trend, "high_pass": _slow_trend, "none": _no_trend}
