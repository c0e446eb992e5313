from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from neurorl import learners, tasks
from neurorl.api.arguments import (
    as_names,
    check_signals,
    pass_on_cautions,
    split_lmfit_parameters,
)
from neurorl.api.fit_result import Fit
from neurorl.fitting.fitter import Plan
from neurorl.fitting.group import fit_group, parameter_table, signal_table
from neurorl.fitting.subjects import split_subjects
from neurorl.tasks.dataset import make_dataset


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
    n_starts: by default, as many as each subject's likelihood turns out to need.
    """
    rule, signals = learners.learner(learner), check_signals(signals, fit_to)
    data = make_dataset(trials, tasks.task(task), carry_over, scored)
    subjects = split_subjects(data, signals, as_names(covariates))
    free, fixed, bounds = split_lmfit_parameters(free, fixed, bounds)
    plan = Plan.of(rule, data.task, free, fixed, priors, bounds, n_starts, rng).aimed_at(
        fit_to if signals else "choices", readout, sign, data.has_choices
    )
    pass_on_cautions(rule, data.task, data.tapes())
    fits = fit_group(plan, subjects, n_jobs)
    tables = parameter_table(plan, subjects, fits), signal_table(list(signals), subjects, fits)
    return Fit(*tables, plan, data, signals)
