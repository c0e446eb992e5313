"""The unit cube in which the optimiser works, and where it starts.

A parameter with a knee is spaced geometrically above it. That straightens the ridge along which a
slow learner with a large `beta` mimics a faster one, and still lets a fit reach the bound itself.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from neurorl.engine import Parameter
from neurorl.engine.tape import ENDS, Tape

LOW, HIGH, KNEE, DEFAULT = range(4)
BLOCK = 4  # every block of starts spreads over the range of every parameter


class Space:
    def __init__(self, parameters: Sequence[Parameter], defaults: Sequence[float]) -> None:
        rows = [(p.low, p.high, p.knee or 0.0) for p in parameters]
        self._bounds = np.column_stack([np.reshape(rows, (-1, 3)), defaults])
        self._units = np.array([p.unit for p in parameters], float)[:, None]
        self.unitless = self._units[:, 0] == 0

    def for_rewards(self, tape: Tape) -> np.ndarray:
        """Parameters x (LOW, HIGH, KNEE, DEFAULT), scaled so that the unit of reward is moot."""
        sizes, final = np.abs(tape.reward), tape.reward[tape.has(ENDS)]
        typical = sizes.sum() / max(np.count_nonzero(sizes), 1) or 1.0
        # Values must reach the largest reward, and preferences must resolve the usual one,
        bounds = (
            self._bounds
            * np.where(self._units > 0, sizes.max(initial=0) or 1, typical) ** self._units
        )
        # or where rewards are like 100 and 101, the difference between them.
        if len(final) and 0 < (spread := final.max() - final.min()) < typical:
            bounds[self._units[:, 0] < 0, HIGH] *= typical / spread
        return bounds

    def starts(self, n_starts: int, rng: Any) -> np.ndarray:
        """Latin hypercubes. A parameter of either sign starts near its middle."""
        rng, n_free = np.random.default_rng(rng), len(self._bounds)
        shape = (-(-n_starts // BLOCK), BLOCK, n_free)
        points = (rng.random(shape).argsort(axis=1) + rng.random(shape)) / BLOCK
        reach = np.where(self._bounds[:, LOW] < 0, 0.3, 0.96)
        return 0.5 + reach * (points.reshape(shape[0] * BLOCK, n_free)[:n_starts] - 0.5)


def from_cube(bounds: np.ndarray, k: int, u: float) -> tuple[float, float]:
    """Parameter k at coordinate u, and its derivative in u."""
    low, high, knee = bounds[k, LOW], bounds[k, HIGH], bounds[k, KNEE]
    if knee == 0:
        return (high if u >= 1 else low + u * (high - low)), high - low
    length = math.log1p((high - low) / knee)
    x = low + knee * math.expm1(u * length)
    return (high if u >= 1 else min(x, high)), (x - low + knee) * length


def to_cube(bounds: np.ndarray, k: int, x: float) -> float:
    low, high, knee = bounds[k, LOW], bounds[k, HIGH], bounds[k, KNEE]
    x = min(max(x, low), high)
    if knee == 0:
        return (x - low) / (high - low)
    return math.log1p((x - low) / knee) / math.log1p((high - low) / knee)
