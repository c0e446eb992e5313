"""The Fourier basis, through which a learner sees continuous observations.

With an observation scaled to z in the unit cube, a feature is cos(π c·z). The coupled terms have
every c in {0..order}ⁿ, the first axis counting fastest. Then come the terms of single axes, axis by
axis, from order + 1 to `axis_order`.
"""

from typing import Any

import numpy as np

from neurorl.engine._numba.bundle import Bundle, Constant
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine._numba.vectors import LANES, aligned_zeros, combine, harmonics, part
from neurorl.engine._numba.views import head

# A learner's settings that say how it sees continuous observations, and their defaults.
FEATURE_SETTINGS = {"features": "fourier", "order": 3, "axis_order": 0, "scaled": True}
MOST_COUPLED = 10_000  # beyond four dimensions


class Fourier:
    """`low` and `high` scale each dimension. One without finite bounds is squashed instead."""

    def __init__(self, low: np.ndarray, high: np.ndarray, order: int, axis_order: int) -> None:
        self.low, self.high, n = low, high, len(low)
        self.axis_order = max(axis_order, order)
        while n > 4 and (order + 1) ** n > MOST_COUPLED:
            order -= 1
        self.order = order
        self.size = (order + 1) ** n + n * (self.axis_order - order)
        self.padded = whole_blocks(self.size)  # with zeros

    def bundle(self) -> Bundle:
        bounded = np.isfinite(self.high - self.low)
        low, high = np.where(bounded, self.low, -1.0), np.where(bounded, self.high, 1.0)
        width = np.where(high > low, high - low, 1.0)
        n_waves = whole_blocks(self.axis_order + 1)
        room = self.padded + LANES  # a block may be written past the end
        return Bundle(
            low=low,
            per_unit=1 / width,
            bounded=bounded,
            order=self.order,
            size=self.size,
            n_dimensions=Constant(float(len(low))),
            squashes=Constant(not bounded.all()),
            axis_order=self.axis_order,
            waves=aligned_zeros(len(low) * 2 * n_waves).reshape(len(low), 2, -1),
            partial=aligned_zeros(4 * room).reshape(2, 2, room),
            features=aligned_zeros(2 * room).reshape(2, room),  # of even steps, and of odd ones
        )


@unchecked
def whole_blocks(n: int) -> int:
    return (n + LANES - 1) & -LANES


@unchecked
def _fill_waves(basis: Any, observation: Any) -> None:
    """The cosine and sine of each multiple of each axis's angle."""
    waves, n = basis.waves, basis.waves.shape[2] & -LANES
    for axis in range(int(basis.n_dimensions)):
        x = observation[axis]
        if basis.squashes and not basis.bounded[axis]:
            x /= 1 + abs(x)
        z = (x - basis.low[axis]) * basis.per_unit[axis]
        harmonics(head(waves, (axis, 0), n), head(waves, (axis, 1), n), z)


@unchecked
def fourier_features(basis: Any, observation: Any, out: Any) -> None:
    """Angles are added axis by axis, since a call of `cos` for each feature would be slow."""
    _fill_waves(basis, observation)
    waves, last, n = basis.waves, int(basis.n_dimensions) - 1, basis.order + 1
    cosines, sines = part(waves, 0, n), part(waves, waves.shape[2], n)
    if last == 0:
        combine(part(out, 0, n), (1.0,), (cosines,))
    for axis in range(1, last + 1):
        next_cosines = out if axis == last else part(basis.partial, (axis & 1) * 2 * len(out), n)
        next_sines = part(basis.partial, ((axis & 1) * 2 + 1) * len(out), n)
        for k in range(basis.order + 1):
            c, s = waves[axis, 0, k], waves[axis, 1, k]
            combine(part(next_cosines, k * n, whole_blocks(n)), (c, -s), (cosines, sines))
            if axis < last:
                combine(part(next_sines, k * n, whole_blocks(n)), (s, c), (cosines, sines))
        cosines, sines, n = next_cosines, next_sines, n * (basis.order + 1)
    for axis in range(last + 1):
        for k in range(basis.order + 1, basis.axis_order + 1):
            out[n] = waves[axis, 0, k]
            n += 1
    for k in range(LANES):
        out[n + k] = 0.0
