import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl.api.comparison import Comparison
from neurorl.evaluation import verdict as words
from neurorl.evaluation.checks import Seed, finite
from neurorl.evaluation.pairs import default_test
from neurorl.evaluation.scores import ScoresLike


def compare(
    scores: ScoresLike,
    *,
    test: str | None = None,
    correction: str = "holm",
    alpha: float = 0.05,
    effect_size: float = 1.0,
    interval: str = "stretched",
    n_resamples: int | None = None,
    normalise: str | pd.DataFrame | Mapping[Any, Any] | None = None,
    nonfinite: str | float = "error",
    curve_score: str = "final",
    rng: Seed = 0,
) -> Comparison:
    """Compare models over subjects, or algorithms over runs.

    scores: `model, subject, target, score`, as from `cross_validate`; `algorithm, task, run, score`
        with an optional `step`; or rliable's `{name: runs x tasks}`.
    test: by default Welch's for runs and the paired t for subjects; see `evaluation.two_sample`.
    correction: "holm", "bonferroni" or "none", within each task or target.
    alpha: the level of the tests; intervals have confidence 1 - alpha.
    effect_size: the smallest difference that matters, in SDs, for which power is reported.
    n_resamples: by default 10,000, or 2,000 for more than 20,000 scores.
    normalise: "range", or each task's reference scores; see `evaluation.normalise`.
    nonfinite, curve_score: see `evaluation.prepare`.
    """
    found = evaluation.prepare(scores, nonfinite=nonfinite, curve_score=curve_score)
    if normalise is not None:
        found = evaluation.normalise(found, normalise)
    if finite("effect_size", effect_size).item() <= 0:
        raise ValueError(f"effect_size must be positive; got {effect_size!r}.")
    plan = words.Plan(test or default_test(found), correction, alpha, effect_size, interval)
    if n_resamples is None:
        n_resamples = 10_000 if len(found.table) <= 20_000 else 2000
    streams = np.random.default_rng(rng).spawn(3)
    pairs = evaluation.pairwise(
        found,
        test=test,
        correction=correction,
        alpha=alpha,
        n_resamples=n_resamples,
        rng=streams[0],
    )
    options: dict[str, Any] = {"interval": interval, "confidence": 1 - alpha}
    improvement = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", evaluation.EvaluationWarning)
        summary = evaluation.aggregate(found, n_resamples=n_resamples, rng=streams[1], **options)
        if not found.paired and len(found.groups) > 1:
            improvement = evaluation.probability_of_improvement(
                found,
                n_resamples=min(n_resamples, 2000),
                correction=correction,
                rng=streams[2],
                **options,
            )
    notes = [*found.notes, *words.cautions(found, plan), *(str(x.message) for x in caught)]
    selection = evaluation.model_selection(found, merge=True) if found.paired else None
    merged = evaluation.identical_models(found)
    return Comparison(found, plan, summary, pairs, merged, selection, improvement, notes)
