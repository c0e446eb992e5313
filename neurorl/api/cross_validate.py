import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl.api.arguments import (
    as_names,
    check_signals,
    named_learners,
    pass_on_cautions,
    share_out,
    split_lmfit_parameters,
)
from neurorl.fitting.fitter import Plan
from neurorl.fitting.held_out import CHOICES, Contest
from neurorl.fitting.subjects import split_subjects
from neurorl.schema.messages import listing, require_count
from neurorl.tasks.dataset import make_dataset

LEARNERS = ("sarsa", "q_learning", "actor_critic")
READOUTS = ("rpe", "value", "mixture")


def cross_validate(
    trials: pd.DataFrame,
    learners: Any = LEARNERS,
    *,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, Any] | None = None,
    signals: Mapping[str, str] | None = None,
    readout: str | Sequence[str] = READOUTS,
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    scored: str | None = None,
    carry_over: bool = False,
    n_folds: int = 5,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Any = 0,
) -> pd.DataFrame:
    """Held-out scores of each learner, with each readout, beside `reward` and `state`.

    A score is the log-likelihood per observation above a baseline: uniform choice, or the nuisance
    terms alone. Every fold refits everything. `learners` is a list, or {name: learner}. The other
    options are those of `fit`, and each applies to the learners that have such a parameter.
    """
    rules, signals = named_learners(learners), check_signals(signals, fit_to)
    data = make_dataset(trials, tasks.task(task), carry_over, scored)
    subjects = split_subjects(data, signals, as_names(covariates))
    free, fixed, bounds = split_lmfit_parameters(free, fixed, bounds)
    options = share_out(rules, data.task, free=free, fixed=fixed, bounds=bounds, priors=priors)
    # One seed for all, so that models which make the same predictions get the same scores.
    seed = np.random.default_rng(rng).integers(2**63)
    on_choices, on_signals = {}, {}
    for name, rule in rules.items():
        pass_on_cautions(rule, data.task, data.tapes())
        plan = Plan.of(rule, data.task, **options[name], n_starts=n_starts, rng=seed)
        if not signals or (rule.has_policy and data.has_choices):
            on_choices[name] = plan.aimed_at("choices", "rpe", sign, data.has_choices)
        for kind in as_names(readout) if signals else ():
            on_signals[f"{name}:{kind}"] = plan.aimed_at(fit_to, kind, sign, data.has_choices)

    n_folds = require_count("n_folds", n_folds, least=2)
    contest = Contest(on_choices, on_signals, list(signals), data.task.available(), n_folds)
    scores = contest.scores(data, subjects, n_jobs)
    if scores.empty:
        raise ValueError("No subject has enough scored trials to hold some of them out.")
    for target in [CHOICES] * bool(on_choices) + list(signals):
        present = set(scores.loc[scores["target"] == target, "subject"])
        if absent := [label for label in data.subjects if label not in present]:
            message = f"Subject {listing(absent)} has too little to score on {target!r}."
            warnings.warn(message, stacklevel=2)
    return scores
