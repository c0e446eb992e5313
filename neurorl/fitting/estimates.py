"""Fit every subject, and set out the estimates with what is uncertain about them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import even_batches, parallel_map
from neurorl.data.subjects import Subject
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import IDLE, Estimate, maximise
from neurorl.fitting.signal_checks import SignalChecks, check_signals, rate_notes
from neurorl.observations.signal import Signal, SignalWeights
from neurorl.observations.trace import Trace

# A standard error beyond this share of the range searched puts the whole range in the interval.
_UNCONSTRAINED = 0.5
_NEAR_BOUND = 0.01  # of that range
_BRIEF = 500_000  # steps in all, which take a fraction of a second to fit


class SubjectFit(NamedTuple):
    estimate: Estimate
    n_choices: int
    failure: str  # why there is no estimate, if there is none
    signals: list[SignalWeights]
    checks: SignalChecks | None = None


class Diagnostics(NamedTuple):
    """Why an estimate has no standard error. The arrays are subjects x free parameters."""

    at_low: np.ndarray
    at_high: np.ndarray
    unconstrained: np.ndarray
    notes: list[list[str]]  # for each subject, all that is amiss, in words


def fit_subjects(
    spec: FitSpec, subjects: Sequence[Subject], n_jobs: int | None
) -> list[SubjectFit]:
    label = f"Fitting {spec.model.learner.name}"
    # Each batch must be set up, which would show in a brief fit.
    n_steps = sum(subject.tape.n_steps for subject in subjects)
    is_brief = n_steps < _BRIEF and not any(term.reads_outputs for term in spec.terms)
    size = even_batches(len(subjects), n_jobs) if is_brief else None
    return parallel_map(partial(_fit_batch, spec), subjects, n_jobs, label, size)


def _fit_batch(spec: FitSpec, subjects: Sequence[Subject]) -> list[SubjectFit]:
    likelihood = Likelihood(spec)
    return [describe(likelihood, x, maximise(likelihood, x)) for x in subjects]


def targets_of(spec: FitSpec) -> list[str]:
    """What the spec is fitted to, in words."""
    kinds = ("signals" if isinstance(term, Signal) else term.column for term in spec.terms)
    return list(dict.fromkeys(kinds))


def _recorded(spec: FitSpec) -> list[Signal | Trace]:
    return [*spec.signals, *(term for term in spec.terms if isinstance(term, Trace))]


def describe(likelihood: Likelihood, subject: Subject, estimate: Estimate) -> SubjectFit:
    """Add the signals' weights at the optimum."""
    spec, failure = likelihood.spec, ""
    n_choices = int(np.count_nonzero(subject.counted)) if spec.model.learner.has_policy else 0
    if not any(term.n_observations(subject) for term in spec.terms):
        failure = f"no {' or '.join(targets_of(spec))} to fit"
    elif estimate.objective == -np.inf:
        failure = "the likelihood is not finite at any start"
    weights = [SignalWeights()] * len(_recorded(spec))
    checks = None
    if _recorded(spec) and not failure:
        likelihood.replay(subject, estimate.values)
        weights = [signal.weights(subject, likelihood.agent) for signal in _recorded(spec)]
        checks = check_signals(likelihood, subject, estimate)
    return SubjectFit(estimate, n_choices, failure, weights, checks)


def stack(estimates: Sequence[Estimate]) -> dict[str, np.ndarray]:
    """Each field, with subjects along a first axis."""
    return dict(zip(Estimate._fields, map(np.array, zip(*estimates, strict=True)), strict=True))


def _variances(information: np.ndarray) -> np.ndarray:
    """The diagonals of the inverses of a stack of matrices; huge where one is singular."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(information, posinf=0, neginf=0))
    return np.einsum("sij,sj->si", directions**2, 1 / np.maximum(sizes, 1e-9))


def parameter_table(
    spec: FitSpec, subjects: Sequence[Subject], fits: Sequence[SubjectFit]
) -> tuple[pd.DataFrame, Diagnostics]:
    model, free = spec.model, spec.parameters.names
    every = stack([fit.estimate for fit in fits])
    failed = np.array([bool(fit.failure) for fit in fits])
    errors_in_cube = np.sqrt(_variances(every["information"]))
    felt = (np.einsum("sii->si", every["information"]) >= IDLE) & ~failed[:, None]
    low, high = felt & (every["position"] == 0), felt & (every["position"] == 1)
    vague = (errors_in_cube > _UNCONSTRAINED) & ~low & ~high & ~failed[:, None]
    if not model.learner.smooth:  # its search has no curvature, and never quite reaches a bound
        low = (every["position"] < _NEAR_BOUND) & ~failed[:, None]
        high = (every["position"] > 1 - _NEAR_BOUND) & ~failed[:, None]
        vague = np.zeros_like(vague)
    diagnostics = Diagnostics(low, high, vague, _notes(spec, fits, low, high, vague))
    if is_stochastic := model.learner.draws_random_numbers:
        for notes in diagnostics.notes:
            notes.append("no errors: the rule draws random numbers, and a fit cannot know which")
    if has_trace := any(isinstance(term, Trace) for term in spec.terms):
        for notes in diagnostics.notes:
            notes.append("no errors: a trace's samples are not independent")
    elif not model.learner.smooth:
        for notes in diagnostics.notes:
            notes.append("no errors: the rule has thresholds, so use Fit.intervals()")
    no_error = vague | low | high | (failed | every["blocked"])[:, None]
    no_error |= is_stochastic or has_trace or not model.learner.smooth
    errors = np.where(no_error, np.nan, errors_in_cube * every["jacobian"])
    for row, fit in zip(errors, fits, strict=True):
        row *= fit.checks.inflation if fit.checks else 1
    for subject, note in rate_notes([fit.checks for fit in fits]):
        diagnostics.notes[subject].append(f"no errors: {note}")
        errors[subject] = np.nan  # they assume one rate, and would seldom cover

    table = {"subject": pd.Series([subject.label for subject in subjects])}
    for name in dict.fromkeys([*model.parameters, *free]):
        if name in free:
            table[name] = np.where(failed, np.nan, every["values"][:, free.index(name)])
            table[f"{name}_se"] = errors[:, free.index(name)]
        elif name in model.given or name == "beta":
            table[name], table[f"{name}_se"] = model.value(name), np.nan
    n_choices = np.array([fit.n_choices for fit in fits])
    loglik = np.where(failed | (n_choices == 0), np.nan, every["loglik"])
    table |= {
        "loglik": loglik,
        "n_choices": n_choices,
        "aic": 2 * len(model.free) - 2 * loglik,
        "bic": np.log(np.maximum(n_choices, 1)) * len(model.free) - 2 * loglik,
        "converged": every["converged"] & ~every["blocked"] & ~failed,
        "n_starts": every["n_started"],
        "n_agreeing": every["n_reached"],
        "note": ["; ".join(notes) for notes in diagnostics.notes],
    }
    return pd.DataFrame(table), diagnostics


def _notes(
    spec: FitSpec, fits: Sequence[SubjectFit], low: np.ndarray, high: np.ndarray, vague: np.ndarray
) -> list[list[str]]:
    notes: list[list[str]] = [[] for _ in fits]
    remarks = {
        "at its lower bound": low,
        "at its upper bound": high,
        "not constrained by the data": vague,
    }
    for remark, flags in remarks.items():
        for subject, k in np.argwhere(flags):
            notes[subject].append(f"{spec.parameters.names[k]} {remark}")
    for own, fit in zip(notes, fits, strict=True):
        if fit.failure:
            own.append(fit.failure)
            continue
        if fit.estimate.blocked:
            own.append("the rule gives NaN or infinity just beyond these values")
        elif not fit.estimate.converged:
            own.append("did not converge")
        for signal, weights in zip(_recorded(spec), fit.signals, strict=True):
            if np.isnan(weights.r2):
                own.append(f"{signal.column} left out: it is constant or too short")
    return notes


def signal_table(
    spec: FitSpec, subjects: Sequence[Subject], fits: Sequence[SubjectFit]
) -> pd.DataFrame:
    rows = [
        [subject.label, signal.column, *weights]
        for subject, fit in zip(subjects, fits, strict=True)
        for signal, weights in zip(_recorded(spec), fit.signals, strict=True)
    ]
    return pd.DataFrame(rows, columns=["subject", "signal", *SignalWeights._fields])
