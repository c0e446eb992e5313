"""Test every pair of algorithms on each task, or of models on each target."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from neurorl.evaluation.checks import Seed, share
from neurorl.evaluation.multiplicity import CORRECTIONS
from neurorl.evaluation.scores import Scores, ScoresLike, as_scores, require_same_units
from neurorl.evaluation.significance import Outcome, two_sample, uses_pairs
from neurorl.evaluation.wording import require_known

SAME_SCORE = 1e-6  # separate optimisations of one likelihood agree to about this
LEARNER_FREE = ("reward", "state")


def identical_models(scores: ScoresLike) -> dict[Any, dict[Any, list[Any]]]:
    """By target: `{model: [itself, and those that score as it does for every subject]}`.

    A learner-free model stands for its group, since the others then add nothing to it. Runs of
    algorithms are not paired, so they are never merged.
    """
    found = as_scores(scores)
    return {
        group: _merge(values) if found.paired else {name: [name] for name in values}
        for group, values in found.values.items()
    }


def _merge(values: Mapping[Any, np.ndarray]) -> dict[Any, list[Any]]:
    # Scores in a tiny unit are not all the same.
    largest = max(np.abs(x).max() for x in values.values())
    tolerance = np.clip(largest / 100, 1e-14, SAME_SCORE)
    groups: dict[Any, list[Any]] = {}
    for name in sorted(values, key=lambda name: name not in LEARNER_FREE):
        twins = (x for x in groups if np.abs(values[x] - values[name]).max() <= tolerance)
        groups.setdefault(next(twins, name), []).append(name)
    return {name: groups[name] for name in values if name in groups}


def default_test(scores: Scores) -> str:
    return "paired" if scores.paired else "welch"


def pairwise(
    scores: ScoresLike,
    *,
    test: str | None = None,
    correction: str = "holm",
    alpha: float = 0.05,
    n_resamples: int = 10_000,
    rng: Seed = 0,
) -> pd.DataFrame:
    """A row for each pair on each task or target, after identical models are merged.

    Runs get Welch's test and subjects the paired t-test, unless `test` names another of
    `two_sample`'s. `p_adjusted` is corrected within the task or target, by "holm", "bonferroni" or
    "none". `better` names the winner where it is at most `alpha`. Intervals are not adjusted.
    """
    found, generator = as_scores(scores), np.random.default_rng(rng)
    test, alpha = test or default_test(found), share("alpha", alpha)
    adjust = CORRECTIONS[require_known("correction", correction, CORRECTIONS)]
    if paired := uses_pairs(test, found.paired):
        require_same_units(found)
    rows = [
        (a, b, group)
        for group, names in identical_models(found).items()
        for a, b in combinations(names, 2)
    ]
    samples = [(found.values[group][a], found.values[group][b]) for a, b, group in rows]
    options = {"paired": paired, "confidence": 1 - alpha, "n_resamples": n_resamples}
    outcome = _test_by_shape(samples, test=test, rng=generator, **options)
    table = pd.DataFrame(rows, columns=["a", "b", found.keys.group]).assign(
        difference=outcome.difference,
        low=outcome.low,
        high=outcome.high,
        effect_size=outcome.effect_size,
        test=test,
        p=outcome.p,
    )
    table["p_adjusted"] = table.groupby(found.keys.group)["p"].transform(adjust)
    table["better"] = winners(table, outcome.direction, alpha)
    return table.assign(n_a=[len(x) for x, _ in samples], n_b=[len(y) for _, y in samples])


def winners(table: pd.DataFrame, direction: Any, alpha: float) -> pd.Series:
    ahead = table["a"].astype(object).where(direction > 0, table["b"])
    return ahead.where((table["p_adjusted"] <= alpha) & (direction != 0), None)


def _test_by_shape(samples: Sequence[tuple[np.ndarray, np.ndarray]], **options: Any) -> Outcome:
    """One call for all samples of the same sizes, since SciPy's overhead dwarfs the arithmetic."""
    alike: dict[tuple[int, int], list[int]] = {}
    for row, (x, y) in enumerate(samples):
        alike.setdefault((len(x), len(y)), []).append(row)
    found = np.empty((len(Outcome._fields), len(samples)))
    for rows in alike.values():
        found[:, rows] = two_sample(*zip(*(samples[row] for row in rows), strict=True), **options)
    return Outcome(*found)
