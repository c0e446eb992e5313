"""Test every pair of algorithms on each task, or of models on each target."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, Seed, require_known
from neurorl.evaluation.checks import share
from neurorl.evaluation.multiplicity import CORRECTIONS
from neurorl.evaluation.scores import Scores, ScoresLike, as_scores, require_same_units
from neurorl.evaluation.significance import TestResult, two_sample, uses_pairs

SAME_SCORE = 1e-6  # separate optimisations of one likelihood agree to about this


def identical_models(scores: ScoresLike) -> dict[Label, dict[Label, list[Any]]]:
    """By target: `{model: [itself, and those that score as it does for every subject]}`.

    A learner-free model stands for its group, since the others then add nothing to it. Runs of
    algorithms are not paired, so they are never merged.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        As from `cross_validate`.

    Returns
    -------
    dict
        By target, each distinct model with its equals.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> scores = nrl.cross_validate(sim.trials, "sarsa")
    >>> table = nrl.evaluation.identical_models(scores)
    """
    prepared = as_scores(scores)
    return {
        group: _merge(values, _with_learner(prepared))
        if prepared.paired
        else {name: [name] for name in values}
        for group, values in prepared.values.items()
    }


def _with_learner(scores: Scores) -> set[Any]:
    """The models that have a learner. A table that does not say may still name two without."""
    if "learner" not in scores.table:
        return set(scores.names) - {"reward", "state"}
    return set(scores.table.dropna(subset="learner")[scores.keys.name])


def _merge(values: Mapping[Label, np.ndarray], with_learner: set[Label]) -> dict[Label, list[Any]]:
    # Scores in a tiny unit are not all the same.
    largest = max(np.abs(x).max() for x in values.values())
    tolerance = np.clip(largest / 100, 1e-14, SAME_SCORE)
    groups: dict[Label, list[Any]] = {}
    for name in sorted(values, key=lambda name: name in with_learner):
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

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        A table with `algorithm, task, run, score`, or rliable's `{name: runs x tasks}`.
    test : str, optional
        One of `two_sample`'s.
    correction : str
        For the number of pairs: "holm", "bonferroni" or "none".
    alpha : float
        The level of the tests.
    n_resamples : int
        How many resamples to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        `a, b`, the task or target, `difference, low, high, effect_size, p, p_adjusted, better`.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> table = nrl.evaluation.pairwise(scores)
    """
    prepared, generator = as_scores(scores), np.random.default_rng(rng)
    test, alpha = test or default_test(prepared), share("alpha", alpha)
    adjust = CORRECTIONS[require_known("correction", correction, CORRECTIONS)]
    if paired := uses_pairs(test, prepared.paired):
        require_same_units(prepared)
    rows = [
        (a, b, group)
        for group, names in identical_models(prepared).items()
        for a, b in combinations(names, 2)
    ]
    samples = [(prepared.values[group][a], prepared.values[group][b]) for a, b, group in rows]
    options = {"paired": paired, "confidence": 1 - alpha, "n_resamples": n_resamples}
    outcome = _test_by_shape(samples, test=test, rng=generator, **options)
    table = pd.DataFrame(rows, columns=["a", "b", prepared.keys.group]).assign(
        difference=outcome.difference,
        low=outcome.low,
        high=outcome.high,
        effect_size=outcome.effect_size,
        test=test,
        p=outcome.p,
    )
    table["p_adjusted"] = table.groupby(prepared.keys.group)["p"].transform(adjust)
    table["better"] = winners(table, outcome.direction, alpha)
    return table.assign(n_a=[len(x) for x, _ in samples], n_b=[len(y) for _, y in samples])


def winners(table: pd.DataFrame, direction: np.ndarray | pd.Series, alpha: float) -> pd.Series:
    ahead = table["a"].astype(object).where(direction > 0, table["b"])
    return ahead.where((table["p_adjusted"] <= alpha) & (direction != 0), None)


def _test_by_shape(samples: Sequence[tuple[np.ndarray, np.ndarray]], **options: Any) -> TestResult:
    """One call for all samples of the same sizes, since SciPy's overhead dwarfs the arithmetic."""
    alike: dict[tuple[int, int], list[int]] = {}
    for row, (x, y) in enumerate(samples):
        alike.setdefault((len(x), len(y)), []).append(row)
    fields = np.empty((len(TestResult._fields), len(samples)))
    for rows in alike.values():
        fields[:, rows] = two_sample(*zip(*(samples[row] for row in rows), strict=True), **options)
    return TestResult(*fields)
