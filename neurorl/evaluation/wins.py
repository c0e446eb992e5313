"""How often one algorithm's runs beat another's, on each task and under any resample."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from neurorl.evaluation.resampling import Strata, counts_before


class Ranked(Strata):
    """One algorithm's runs, sorted within each task."""

    def __init__(self, cells: Sequence[np.ndarray]) -> None:
        super().__init__(cells)
        self.cells = [np.sort(cell) for cell in cells]
        self.task_sum = self.sums_of(np.ones(self.total))


class WinCounts:
    """Where each run of `x` falls among those of `y`, which no resample changes.

    `tie` is the credit for an equal score.
    """

    def __init__(self, x: Ranked, y: Ranked, tie: float = 0.5) -> None:
        self.x, self.y = x, y
        left, right = (
            np.concatenate([b.searchsorted(a, side) for a, b in zip(x.cells, y.cells, strict=True)])
            for side in ("left", "right")
        )
        self.beaten = (left + tie * (right - left)) / y.sizes[x.task]  # by each run of x
        runs, offset = np.tile(np.arange(x.total), 2), np.tile(y.starts[x.task], 2)
        self._lookup = sparse.csr_array(
            (np.repeat([1 - tie, tie], x.total), (runs, np.r_[left, right] + offset)),
            shape=(x.total, y.total + 1),
        )

    def observed(self) -> np.ndarray:
        return self.resampled(self.x.as_observed(), counts_before(self.y.as_observed()))[:, 0]

    def resampled(self, x_counts: np.ndarray, y_before: np.ndarray) -> np.ndarray:
        """Tasks x resamples: the share of pairs of runs that x wins."""
        beaten = self._lookup @ y_before
        beaten *= x_counts
        # Whole counts until the last division, so that equal shares compare equal.
        wins = self.x.task_sum @ beaten - (self.x.sizes * self.y.starts)[:, None]
        return wins / (self.x.sizes * self.y.sizes)[:, None]
