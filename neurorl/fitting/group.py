"""Fit every subject, and set out the estimates with what is doubtful about them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl.fitting.fitter import Estimate, Fitter, Plan
from neurorl.fitting.parallel import spread
from neurorl.fitting.search import IDLE
from neurorl.fitting.subjects import Subject
from neurorl.readouts.regression import Design

# A standard error beyond this share of the range searched puts the whole range in the interval.
_UNCONSTRAINED = 0.5
SIGNAL_COLUMNS = ["reward_weight", "prediction_weight", "r2", "n"]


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
        fit_to == "choices" or not subject.signals.freedom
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


def cube_variances(information: np.ndarray) -> np.ndarray:
    """The diagonals of the inverses of a stack of matrices; huge where one is singular."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(information, posinf=0, neginf=0))
    return np.einsum("sij,sj->si", directions**2, 1 / np.maximum(sizes, 1e-9))


def parameter_table(
    plan: Plan, subjects: Sequence[Subject], fits: Sequence[Fitted]
) -> pd.DataFrame:
    model = plan.model
    found = Estimate._make(map(np.array, zip(*(fit.estimate for fit in fits), strict=True)))
    failed = np.array([bool(fit.problem) for fit in fits])
    spread_in_cube = np.sqrt(cube_variances(found.information))
    vague, felt = spread_in_cube > _UNCONSTRAINED, np.einsum("sii->si", found.information) >= IDLE
    low, high = felt & (found.place == 0), felt & (found.place == 1)
    errors = np.where(vague | low | high | failed[:, None], np.nan, spread_in_cube * found.stretch)

    table = {"subject": pd.Series([subject.label for subject in subjects])}
    for name in model.parameters:
        if name in model.free:
            k = model.free.index(name)
            table[name] = np.where(failed, np.nan, found.values[:, k])
            table[f"{name}_se"] = errors[:, k]
        elif name in model.given or name == "beta":
            table[name], table[f"{name}_se"] = model.value(name), np.nan

    notes = [[fit.problem] if fit.problem else [] for fit in fits]
    remarks = {"at its lower bound": low, "at its upper bound": high}
    for remark, flags in (remarks | {"not constrained by the data": vague & ~low & ~high}).items():
        for subject, k in zip(*np.nonzero(flags & ~failed[:, None]), strict=True):
            notes[subject].append(f"{model.free[k]} {remark}")
    for subject in np.flatnonzero(~found.converged & ~failed):
        notes[subject].append("did not converge")

    n_choices = np.array([fit.n_choices for fit in fits])
    loglik = np.where(failed | (n_choices == 0), np.nan, found.loglik)
    table |= {
        "loglik": loglik,
        "n_choices": n_choices,
        "aic": 2 * len(model.free) - 2 * loglik,
        "bic": np.log(np.maximum(n_choices, 1)) * len(model.free) - 2 * loglik,
        "converged": found.converged & ~failed,
        "n_starts": found.n_started,
        "n_agreeing": found.n_reached,
        "note": ["; ".join(note) for note in notes],
    }
    return pd.DataFrame(table)


def signal_table(
    names: Sequence[str], subjects: Sequence[Subject], fits: Sequence[Fitted]
) -> pd.DataFrame:
    rows = [
        [subject.label, name, *numbers]
        for subject, fit in zip(subjects, fits, strict=True)
        for name, numbers in zip(names, fit.signals, strict=True)
    ]
    return pd.DataFrame(rows, columns=["subject", "signal", *SIGNAL_COLUMNS])
