"""The stratified bootstrap. A resample is a column of counts: how often each run was drawn."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse, special

from neurorl._checks import Label, listing, require_known
from neurorl.evaluation.checks import EvaluationWarning, resamples, share

_BATCH = 2**17  # numbers in one batch: enough to hide Python's overhead, and still in cache


def batches(total: int, size_of_one: int) -> Iterator[slice]:
    width = max(_BATCH // size_of_one, min(32, 2**23 // size_of_one), 1)
    return (slice(start, min(start + width, total)) for start in range(0, total, width))


class Strata:
    """The layout of one algorithm's runs, task after task."""

    def __init__(self, cells: Sequence[np.ndarray]) -> None:
        self.sizes = np.array([len(cell) for cell in cells])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.total = int(self.sizes.sum())
        self.task = np.repeat(np.arange(len(cells)), self.sizes)
        self.weights = self.sizes.min() / self.sizes[self.task]  # every task counts alike
        self.total_weight = len(cells) * self.sizes.min()

    def as_observed(self) -> np.ndarray:
        return np.ones((self.total, 1))

    def draw(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Runs x resamples."""
        uniform = rng.random((self.total, n_resamples))
        uniform *= self.sizes[self.task, None]
        drawn = uniform.astype(np.intp)
        drawn += self.starts[self.task, None]
        drawn *= n_resamples
        drawn += np.arange(n_resamples)
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)

    def sums_of(self, values: np.ndarray) -> sparse.csr_array:
        """The matrix that turns counts or weights into each task's weighted sum of `values`."""
        return sparse.csr_array((values, (self.task, np.arange(self.total))))

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Each task's sample variance, along the last axis."""
        shifted = values - values[..., self.starts[self.task]]  # exactly 0 for a constant
        means = np.add.reduceat(shifted, self.starts, axis=-1) / self.sizes
        squares = np.add.reduceat((shifted - means[..., self.task]) ** 2, self.starts, axis=-1)
        return squares / np.maximum(self.sizes - 1, 1)


def running_total(rows: np.ndarray) -> np.ndarray:
    """`cumsum` down the rows, in place. NumPy's own is slower: it goes column by column."""
    block = max(int(len(rows) ** 0.5), 1)
    for k in range(1, block):
        rows[k::block] += rows[k - 1 : -1 : block]
    for start in range(block, len(rows), block):
        rows[start : start + block] += rows[start - 1]
    return rows


def counts_before(counts: np.ndarray) -> np.ndarray:
    """For each place among the sorted runs, how many drawn runs lie before it."""
    return running_total(np.vstack([np.zeros(counts.shape[1]), counts]))


def check_interval(interval: str, confidence: float) -> None:
    require_known("interval", interval, ("stretched", "percentile"))
    share("confidence", confidence)


def widening(variances: np.ndarray, sizes: np.ndarray, confidence: float) -> np.ndarray:
    """How much a percentile interval is too narrow.

    Resampling shrinks a variance by (n - 1) / n and takes it as known. This undoes the first, and
    swaps the normal quantile for Student's at Satterthwaite's degrees of freedom.
    """
    terms = variances / sizes
    terms = np.where(
        terms.any(axis=-1, keepdims=True), terms, np.arange(len(sizes)) == sizes.argmin()
    )
    terms /= terms.sum(axis=-1, keepdims=True)
    dof = 1 / (terms**2 / (sizes - 1)).sum(axis=-1)
    shrinkage = (terms * (sizes - 1) / sizes).sum(axis=-1)
    upper = (1 + confidence) / 2
    return special.stdtrit(dof, upper) / special.ndtri(upper) / np.sqrt(shrinkage)


def bootstrap_interval(
    estimate: np.ndarray,
    resampled: np.ndarray,
    variances: np.ndarray,
    sizes: np.ndarray,
    interval: str,
    confidence: float,
) -> np.ndarray:
    """Lower and upper ends for statistics x resamples. A task with one run leaves them empty."""
    if sizes.min() < 2:
        return np.full((2, *np.shape(estimate)), np.nan)
    resampled.sort(axis=-1)  # in place, and quicker than the selection that `quantile` makes
    places = np.array([1 - confidence, 1 + confidence]) / 2 * (resampled.shape[-1] - 1)
    below, above = (resampled[..., side(places).astype(int)] for side in (np.floor, np.ceil))
    ends = (below + (above - below) * (places % 1)).T
    reach = np.where(np.isclose(ends, estimate, rtol=1e-12, atol=0), 0, ends - estimate)
    return estimate + reach * (
        widening(variances, sizes, confidence) if interval == "stretched" else 1
    )


def warn_of_zero_width(table: pd.DataFrame, label: str) -> None:
    """`label` formats a row's fields."""
    flat = table[table["low"] == table["high"]]
    if len(flat):
        which = listing(label.format(**row) for row in flat.to_dict("records"))
        warnings.warn(
            f"The interval has no width for {which}: the scores that enter it never vary, "
            "which does not show that they cannot.",
            EvaluationWarning,
            stacklevel=3,
        )


def all_splits(n_x: int, n_y: int) -> np.ndarray:
    """Splits x runs: 1 for the `n_x` runs of the first group. The first split is the true one."""
    chosen = np.array(list(combinations(range(n_x + n_y), n_x)))
    splits = np.zeros((len(chosen), n_x + n_y))
    np.put_along_axis(splits, chosen, 1, axis=1)
    return splits


def random_splits(n_x: int, n_y: int, n_splits: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permuted(np.tile(np.repeat([1.0, 0.0], [n_x, n_y]), (n_splits, 1)), axis=1)


class Statistics(Protocol):
    strata: Strata

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """From runs x resamples to statistics x resamples."""


def resample_each(
    statistics: Mapping[Label, Statistics],
    n_resamples: int,
    rng: np.random.Generator,
) -> dict[Label, tuple[np.ndarray, np.ndarray]]:
    """Each name's statistics, as observed and as resampled.

    Names with the same layout share their draws. Subjects must, and for runs it saves time and
    changes no interval, since nothing here combines two names.
    """
    observed = {name: f(f.strata.weights[:, None])[:, 0] for name, f in statistics.items()}
    resamples(n_resamples, sum(map(len, observed.values())))
    resampled = {name: np.empty((len(x), n_resamples)) for name, x in observed.items()}
    alike: dict[bytes, list[Any]] = {}
    for name in statistics:
        alike.setdefault(statistics[name].strata.sizes.tobytes(), []).append(name)
    for names in alike.values():
        layout = statistics[names[0]].strata
        for batch in batches(n_resamples, layout.total):
            weights = layout.draw(batch.stop - batch.start, rng)
            weights *= layout.weights[:, None]
            for name in names:
                resampled[name][:, batch] = statistics[name](weights)
    return {name: (observed[name], resampled[name]) for name in statistics}
