"""AdaStop (Mathieu et al.): add runs in batches, and stop as soon as a permutation test decides."""

from collections.abc import Mapping, Sequence
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, Seed, listing, require_count
from neurorl.evaluation.checks import MAX_KEPT, chosen_pairs, finite, share
from neurorl.evaluation.resampling import all_splits, random_splits
from neurorl.evaluation.scores import ScoresLike, as_scores, runs_by_name

UNDECIDED, NO_DIFFERENCE = "continue", "no difference found"
_ROUNDING = 1e-10


class AdaStop:
    """A group-sequential test, which holds its family-wise error at `alpha`.

    Fix every setting before seeing any score.

    Parameters
    ----------
    names : list
        The algorithms.
    n : int
        Runs in each batch.
    interims : int
        The most batches that each algorithm gets.
    alpha : float
        The family-wise error.
    beta : float
        The budget for giving up early on pairs that look alike.
    n_paths : int
        How many permutations to follow.
    pairs : list, optional
        The (a, b) to compare; by default all.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Examples
    --------
    >>> test, rng = nrl.evaluation.AdaStop(["a", "b"]), np.random.default_rng(0)
    >>> while test.needed:
    ...     test.update({name: rng.random(test.n) for name in test.needed})
    >>> table = test.table
    """

    def __init__(
        self,
        names: Sequence[Label],
        *,
        n: int = 5,
        interims: int = 5,
        alpha: float = 0.05,
        beta: float = 0.0,
        n_paths: int = 10_000,
        pairs: Sequence[tuple[Any, Any]] | None = None,
        rng: Seed = 0,
    ) -> None:
        self.names = list(dict.fromkeys(names))
        self.pairs = chosen_pairs(self.names, pairs)
        if not self.pairs:
            raise ValueError("AdaStop needs at least two algorithms.")
        self.n = require_count("n", n, 1, 10_000)
        self.interims = require_count("interims", interims, 1, 100)
        self.alpha, self.beta = share("alpha", alpha), share("beta", beta) if beta else 0.0
        most = min(MAX_KEPT // (interims * len(self.pairs)), MAX_KEPT // (20 * n), 10**6)
        n_paths = require_count("n_paths", n_paths, 100, most)
        sequences = comb(2 * n, n) ** interims
        if min(sequences // 2, n_paths) * alpha < 1:
            raise ValueError(
                f"With n={n}, interims={interims} and n_paths={n_paths}, no result could be "
                f"significant at alpha={alpha}. Raise them."
            )
        # Several pairs need splits of their own: sharing them raises the error rate to 7%.
        self._exhaustive = len(self.pairs) == 1 and sequences <= n_paths
        self._sums = np.zeros(
            (len(self.pairs), interims, sequences if self._exhaustive else n_paths)
        )
        self._streams = np.random.default_rng(rng).spawn(len(self.pairs))
        self._decided: dict[int, tuple[str, int]] = {}
        self.interim = 0
        self.boundaries: list[float] = []  # the first upper boundary of each interim

    @property
    def _open(self) -> list[int]:
        return [k for k in range(len(self.pairs)) if k not in self._decided]

    @property
    def needed(self) -> list[Any]:
        """The algorithms that need `n` more runs: none once the test is over."""
        return [name for name in self.names if any(name in self.pairs[k] for k in self._open)]

    @property
    def table(self) -> pd.DataFrame:
        """`a, b, decision, interim, n_runs, difference`, the last two as at the decision.

        `a` is "larger" or "smaller", or it is "continue" or "no difference found", which is not
        evidence of equality.
        """
        rows = []
        for k, pair in enumerate(self.pairs):
            decision, interim = self._decided.get(k, (UNDECIDED, self.interim))
            difference = self._sums[k, interim - 1, 0] / interim if interim else np.nan
            rows.append((*pair, decision, interim, interim * self.n, difference))
        return pd.DataFrame(rows, columns=["a", "b", "decision", "interim", "n_runs", "difference"])

    def __repr__(self) -> str:
        state = f"Add {self.n} runs of {listing(self.needed, 30)}." if self.needed else "Finished."
        heading = f"AdaStop after {self.interim} of at most {self.interims} batches. {state}"
        return f"{heading}\n{self.table.to_string(index=False)}"

    def update(self, batch: Mapping[Label, Any]) -> None:
        """Take the scores of `n` new runs of each algorithm in `needed`, and decide what can be."""
        if not self.needed:
            raise ValueError("The test is over. Adding runs now would break its error rate.")
        if wrong := [name for name in self.needed if np.shape(batch.get(name, ())) != (self.n,)]:
            raise ValueError(f"Give {self.n} new scores for {listing(map(repr, wrong))}.")
        new = {
            name: np.sort(finite(f"The scores of {name!r}", batch[name])) for name in self.needed
        }
        for k in self._open:
            pooled = np.concatenate([new[name] for name in self.pairs[k]])
            signs = 2 * self._splits(k) - 1
            so_far = self._sums[k, self.interim - 1] if self.interim else 0
            self._sums[k, self.interim] = so_far + signs @ (pooled - np.median(pooled)) / self.n
        self.interim += 1
        while self._open and self._decide_one():
            pass
        if self.interim == self.interims:
            self._decided |= dict.fromkeys(self._open, (NO_DIFFERENCE, self.interim))

    def _splits(self, pair: int) -> np.ndarray:
        """Paths x runs: who is in the first group at this interim. Path 0 is the truth."""
        n, n_paths = self.n, self._sums.shape[2]
        if self._exhaustive:
            every = all_splits(n, n)
            return every[np.arange(n_paths) // len(every) ** self.interim % len(every)]
        splits = random_splits(n, n, n_paths, self._streams[pair])
        splits[0] = np.arange(2 * n) < n
        return splits

    def _decide_one(self) -> bool:
        pairs = self._open
        distances = np.abs(self._sums[pairs, : self.interim])
        observed, upper = distances[:, -1, 0], self._boundary(distances.max(axis=0), self.alpha)
        if len(self.boundaries) < self.interim:
            self.boundaries.append(upper)
        if _beyond(observed.max(), upper):
            k = pairs[observed.argmax()]
            self._decided[k] = (
                "larger" if self._sums[k, self.interim - 1, 0] > 0 else "smaller",
                self.interim,
            )
            return True
        if self.beta and _beyond(
            -observed.min(), self._boundary(-distances.min(axis=0), self.beta)
        ):
            self._decided[pairs[observed.argmin()]] = NO_DIFFERENCE, self.interim
            return True
        return False

    def _boundary(self, paths: np.ndarray, budget: float) -> float:
        """Replay the interims, at each removing the highest paths that the budget has paid for."""
        living = np.ones(paths.shape[1], bool)
        for interim, heights in enumerate(paths, 1):
            paid = int(len(living) * budget * interim / self.interims + _ROUNDING)
            boundary = np.sort(heights[living])[-1 - (paid - np.count_nonzero(~living))]
            living &= ~_beyond(heights, boundary)
        return float(boundary)


def _beyond(value: Any, boundary: float) -> Any:
    return value > boundary + _ROUNDING * abs(boundary)


def adastop(
    scores: ScoresLike,
    *,
    n: int = 5,
    interims: int = 5,
    alpha: float = 0.05,
    beta: float = 0.0,
    n_paths: int = 10_000,
    pairs: Sequence[tuple[Label, Label]] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Feed each task's runs to `AdaStop`, in order of `run`, and give its table with a `task`.

    A pair marked "continue" needs another batch of both. Calling again with those runs added, and
    the same seed and settings, carries on the same test. Each task is a family of its own.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    n : int
        Runs in each batch.
    interims : int
        The most batches that each algorithm gets.
    alpha : float
        The family-wise error.
    beta : float
        The budget for giving up early on pairs that look alike.
    n_paths : int
        How many permutations to follow.
    pairs : list, optional
        The (a, b) to compare; by default all.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each pair and task, with its `decision`.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.adastop(scores)
    """
    prepared = as_scores(scores)
    names, parts = list(runs_by_name(prepared)), []
    streams = np.random.default_rng(rng).spawn(len(prepared.groups))
    for (task, runs), stream in zip(prepared.values.items(), streams, strict=True):
        test = AdaStop(
            names,
            n=n,
            interims=interims,
            alpha=alpha,
            beta=beta,
            n_paths=n_paths,
            pairs=pairs,
            rng=stream,
        )
        while test.needed:
            start = test.interim * test.n
            batch = {name: runs[name][start : start + test.n] for name in test.needed}
            if min(map(len, batch.values())) < test.n:
                break
            test.update(batch)
        parts.append(test.table)
        parts[-1].insert(2, prepared.keys.group, task)
    return pd.concat(parts, ignore_index=True)
