"""Fit every subject, and weigh its signals at the optimum."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from neurorl.fitting.fitter import Estimate, Fitter
from neurorl.fitting.parallel import spread
from neurorl.fitting.plan import Plan
from neurorl.fitting.subjects import Subject
from neurorl.readouts.regression import Design


class Fitted(NamedTuple):
    estimate: Estimate
    n_choices: int
    problem: str  # why there is no estimate, if there is none
    signals: list[list[float]]


def fit_group(plan: Plan, subjects: Sequence[Subject], n_jobs: int | None) -> list[Fitted]:
    return spread(partial(_fit_batch, plan), subjects, n_jobs, f"Fitting {plan.model.learner.name}")


def _fit_batch(plan: Plan, subjects: Sequence[Subject]) -> list[Fitted]:
    fitter = Fitter(plan)
    return [describe(fitter, x, fitter.fit(x, x.counted, x.signals)) for x in subjects]


def describe(fitter: Fitter, subject: Subject, estimate: Estimate) -> Fitted:
    fit_to, problem = fitter.plan.fit_to, ""
    n_choices = int(np.count_nonzero(subject.counted)) * fitter.plan.model.learner.has_policy
    if not (fit_to != "signals" and n_choices) and (
        fit_to == "choices" or not len(subject.signals.start)
    ):
        problem = f"no {'choices or signals' if fit_to == 'both' else fit_to} to fit"
    elif estimate.objective == -np.inf:
        problem = "the likelihood is not finite at any start"
    if subject.recorded and not problem:
        fitter.run(subject, estimate.values, subject.counted)
    signals = [
        [np.nan] * 3 + [0] if problem else _weights(fitter, subject, k)
        for k in range(len(subject.recorded))
    ]
    return Fitted(estimate, n_choices, problem, signals)


def _weights(fitter: Fitter, subject: Subject, k: int) -> list[float]:
    signal = subject.signals.one(k)
    whole = np.ones(len(signal.unit), bool)
    model = fitter.design(signal).fit(whole)
    if np.isnan(model.variance):
        return [np.nan] * 3 + [len(signal.step)]
    own = fitter.design(signal.in_own_units()).fit(whole).weights[: len(fitter.readout)]
    on_prediction, on_rpe = own @ fitter.readout[:, :2]
    # rpe = value - prediction. A rule's extra has a gain and nothing else.
    weights = [on_rpe, on_prediction - on_rpe] if fitter.readout[:, :2].any() else [own[0], np.nan]
    return [*weights, 1 - model.rss / Design(signal, np.zeros(0)).fit(whole).rss, len(signal.step)]
