from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from neurorl import learners, tasks
from neurorl.api.fit_result import Fit
from neurorl.api.study import Study


def fit(
    trials: pd.DataFrame,
    learner: learners.LearnerLike,
    *,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, Any] | None = None,
    signals: Mapping[str, str] | None = None,
    readout: str = "mixture",
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    scored: str | None = None,
    carry_over: bool = False,
    hierarchical: bool = False,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Any = 0,
) -> Fit:
    """Fit a learner to each subject's choices, signals or both.

    free, fixed: held parameters to fit as well, and values for those not to fit. Either may be
        lmfit's `Parameters`, whose `vary`, `min` and `max` are then followed.
    bounds: {name: (low, high)}, in place of the defaults, which scale with the rewards.
    priors: {name: a frozen scipy.stats distribution}, for maximum a posteriori estimates.
    signals: {column: event}. Each is regressed on the `readout`: "rpe", "value", "mixture" or one
        of the rule's extras. A single readout's gain is not negative, unless `sign="any"`.
    fit_to: "both", "choices" or "signals".
    covariates: columns to regress out of the signals, beside drift and the previous reward.
    scored: a column whose false rows teach but enter no score.
    hierarchical: shrink the estimates toward the group, whose distribution is estimated too.
    n_starts: by default, as many as each subject's likelihood turns out to need.
    """
    if hierarchical and priors:
        raise ValueError("A hierarchical fit estimates its priors. Leave out priors=.")
    rule = learners.learner(learner)
    study = Study(
        trials,
        [rule],
        task=task,
        free=free,
        fixed=fixed,
        bounds=bounds,
        priors=priors,
        signals=signals,
        fit_to=fit_to,
        sign=sign,
        covariates=covariates,
        scored=scored,
        carry_over=carry_over,
        n_starts=n_starts,
        n_jobs=n_jobs,
        rng=rng,
    )
    return study.fit(rule.name, readout if signals else None, hierarchical=hierarchical)
