"""The power to which the signals' likelihood is raised, so that it claims no more than it knows.

That likelihood has its weights solved for, and takes the noise to be white and each signal's own.
So its score varies more than its curvature says. Over many subjects the excess would pass for
spread between them, and slow or shared noise would narrow every interval. The power is the
curvature over the score's variance: the magnitude adjustment of a composite likelihood.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from neurorl._checks import parallel_map
from neurorl.data.subjects import Subject
from neurorl.fitting.hierarchy import Hierarchy, fit_hierarchy
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.observations.segments import segments_for
from neurorl.observations.signal import Signal

_LEAST_POWER = 1e-6
_NUDGE = 1e-3  # of a posterior SD, for a finite difference


def signals_in(spec: FitSpec) -> list[Signal]:
    return [term for term in spec.terms if isinstance(term, Signal)]


def fit_tempered(
    spec: FitSpec, subjects: Sequence[Subject], n_jobs: int | None
) -> tuple[FitSpec, Hierarchy]:
    """The spec with one power for all its signals, and its hierarchical fit."""
    hierarchy = fit_hierarchy(spec, subjects, n_jobs)
    if not signals_in(spec):
        return spec, hierarchy
    power = _power(spec, list(compress(subjects, hierarchy.used)), hierarchy, n_jobs)
    terms = [
        Signal(x.column, x.readout, x.sign, power) if isinstance(x, Signal) else x
        for x in spec.terms
    ]
    spec = replace(spec, terms=tuple(terms))
    return spec, fit_hierarchy(spec, subjects, n_jobs)


def _power(
    spec: FitSpec, subjects: Sequence[Subject], hierarchy: Hierarchy, n_jobs: int | None
) -> float:
    """From the signals' likelihood at each subject's posterior mode."""
    # Each direction counts by how uncertain the usual subject's posterior leaves it.
    directions = np.linalg.cholesky(hierarchy.posterior.covariances.mean(axis=0)).T
    alone = replace(spec, terms=tuple(signals_in(spec)))
    jobs = list(zip(subjects, hierarchy.posterior.modes, strict=True))
    parts = parallel_map(partial(_moments, alone, directions), jobs, n_jobs, "Weighing the signals")
    curvature, variance = np.sum(parts, axis=0)
    return float(np.clip(curvature / variance, _LEAST_POWER, 1)) if variance > 0 else 1.0


def _moments(
    spec: FitSpec, directions: np.ndarray, jobs: Sequence[tuple[Subject, np.ndarray]]
) -> list[tuple[float, float]]:
    """For each subject, the curvature and the score's variance, summed over the directions."""
    likelihood, n_rule, moments = Likelihood(spec), len(spec.model.free), []
    for subject, mode in jobs:
        values, *nudged = spec.parameters.natural(np.vstack([mode, mode + _NUDGE * directions]))
        moves = (np.array(nudged) - values) / _NUDGE
        gradients = np.array([likelihood.evaluate(subject, x)[1] for x in nudged])
        curvature = np.sum(moves * (likelihood.evaluate(subject, values)[1] - gradients)) / _NUDGE
        likelihood.replay(subject, values)
        moments.append((curvature, _score_variance(likelihood, subject, moves[:, :n_rule])))
    return moments


def _score_variance(likelihood: Likelihood, subject: Subject, moves: np.ndarray) -> float:
    """The mean square of the score, over all shifts in time of the noise against the model.

    The signals shift together, so the noise keeps both its slow part and what they share.
    """
    signals = {x: segments_for(subject, x.column) for x in signals_in(likelihood.spec)}
    steps = np.unique(np.concatenate([signal.step for signal in signals.values()]))
    spectrum = np.zeros((len(moves), 2 * len(steps)), complex)
    for term, signal in signals.items():
        if not signal.dof:
            continue
        residual, slopes = term.linearised(subject, likelihood.agent)
        if not residual.any():  # too brief for its regression
            continue
        # As in the likelihood, whose noise is the RSS over all that the drift leaves.
        inflation = signal.dof / (residual @ residual)
        rows = np.zeros((1 + len(moves), 2 * len(steps)))
        rows[:, np.searchsorted(steps, signal.step)] = np.vstack([residual, moves @ slopes])
        noise, *of_slopes = np.fft.fft(rows)
        spectrum += inflation * noise.conj() * of_slopes / np.sqrt(residual @ residual)
    return np.sum(np.abs(spectrum) ** 2) / max(2 * len(steps), 1)
