"""Empirical Bayes by EM with a Laplace step (Huys et al. 2011).

Each parameter is normal over subjects on a scale without bounds: logit, log or its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import even_batches, parallel_map
from neurorl.data.subjects import Subject
from neurorl.fitting.estimates import SubjectFit, describe, stack
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import Estimate, maximise
from neurorl.fitting.parameter_map import ParameterMap, from_cube

FEWEST_SUBJECTS = 3
_FIRST_SD, _LEAST_SD, _TOLERANCE, _MAX_ROUNDS, _INNER_ROUNDS = 1.5, 0.02, 2e-3, 60, 25


class Hierarchy(NamedTuple):
    """The group's distribution, and each subject's posterior, on the linked scale."""

    parameters: ParameterMap
    mean: np.ndarray
    sd: np.ndarray
    converged: bool
    used: np.ndarray  # which subjects could be fitted; the fields below are of those
    modes: np.ndarray
    precisions: np.ndarray
    log_evidence: np.ndarray

    def reliabilities(self) -> np.ndarray:
        """For each subject, the matrix by which its true deviation from the mean is shrunk."""
        return np.eye(len(self.sd)) - np.linalg.inv(self.precisions) / self.sd**2

    def table(self) -> pd.DataFrame:
        weight = (self.reliabilities() / self.sd[:, None] ** 2).sum(axis=0)
        low, median, high = (
            self.parameters.natural(self.mean + z * self.sd) for z in (-1.96, 0, 1.96)
        )
        columns: dict[str, Any] = {
            "parameter": self.parameters.names,
            "scale": self.parameters.scales,
        }
        columns |= {"mean": self.mean, "mean_se": np.sqrt(np.diag(np.linalg.pinv(weight)))}
        unknown = np.diag(weight) < 1e-6
        columns["mean_se"][unknown] = np.nan
        columns |= {"sd": self.sd, "median": median, "low": low, "high": high}
        note = "" if self.converged else "did not converge"
        notes = np.select(
            [unknown, self.sd <= _LEAST_SD],
            ["not constrained by the data", "no spread beyond the noise"],
            note,
        )
        return pd.DataFrame(columns | {"note": notes})


def fit_hierarchy(
    spec: FitSpec, subjects: Sequence[Subject], n_jobs: int | None
) -> tuple[list[SubjectFit], Hierarchy]:
    if not spec.parameters.names:
        raise ValueError("A hierarchical fit needs at least one free parameter.")
    parameters = spec.parameters
    bounds = parameters.bounds(subjects[0].tape)
    middle = [from_cube(bounds, k, 0.5)[0] for k in range(len(bounds))]
    mean = parameters.linked(np.array([middle]))[0][0]
    sd = np.full(len(mean), _FIRST_SD)
    positions = [np.empty((0, len(mean)))] * len(subjects)

    def expect(thorough: bool) -> list[SubjectFit]:
        current = replace(spec, parameters=parameters.with_normal_priors(mean, sd))
        jobs = list(zip(subjects, positions, strict=True))
        work = partial(_posterior_modes, current, thorough)
        return parallel_map(
            work, jobs, n_jobs, "Fitting the group", even_batches(len(jobs), n_jobs)
        )

    fits = expect(thorough=True)
    used = np.array([not fit.failure for fit in fits])
    if used.sum() < FEWEST_SUBJECTS:
        raise ValueError(
            f"A hierarchical fit needs at least {FEWEST_SUBJECTS} subjects with data; "
            f"got {used.sum()}. Fit them separately."
        )
    estimates, converged = [fit.estimate for fit in fits], False
    for _ in range(_MAX_ROUNDS):
        positions = [estimate.position for estimate in estimates]
        before = np.append(mean, sd)
        mean, sd = _update_group(*_laplace(parameters, estimates, used), mean, sd)
        if converged := bool(np.abs(np.append(mean, sd) - before).max() < _TOLERANCE):
            break
        estimates = [fit.estimate for fit in expect(thorough=False)]

    fits = expect(thorough=True)
    modes, precisions = _laplace(parameters, [fit.estimate for fit in fits], used)
    peaks = np.array([fit.estimate.objective for fit in fits])[used]
    evidence = peaks - np.log(sd).sum() - 0.5 * np.linalg.slogdet(precisions)[1]
    return fits, Hierarchy(parameters, mean, sd, converged, used, modes, precisions, evidence)


def _posterior_modes(
    spec: FitSpec, thorough: bool, jobs: Sequence[tuple[Subject, np.ndarray]]
) -> list[SubjectFit]:
    """From the last round's optimum, and if `thorough` from the usual starts too."""
    likelihood, fits = Likelihood(spec), []
    for subject, last in jobs:
        if thorough:
            estimate = maximise(likelihood, subject, np.vstack([last, spec.starts]))
            fits.append(describe(likelihood, subject, estimate))
        else:
            fits.append(SubjectFit(maximise(likelihood, subject, np.array([last])), 0, "", []))
    return fits


def _laplace(
    parameters: ParameterMap, estimates: Sequence[Estimate], used: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The subjects' posterior modes and precisions, on the links' scales."""
    every = {name: field[used] for name, field in stack(estimates).items()}
    modes, slopes = parameters.linked(every["values"])
    per_unit = 1 / (slopes * every["jacobian"])
    return modes, every["information"] * per_unit[:, :, None] * per_unit[:, None, :]


def _update_group(
    modes: np.ndarray, precisions: np.ndarray, mean: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Many EM rounds on the likelihoods' Gaussian approximations, which need no replay."""
    own = precisions - np.diag(sd**-2.0)
    pull = np.einsum("sij,sj->si", precisions, modes) - mean / sd**2
    for _ in range(_INNER_ROUNDS):
        covariances = np.linalg.inv(own + np.diag(sd**-2.0))
        modes = np.einsum("sij,sj->si", covariances, pull + mean / sd**2)
        mean = modes.mean(axis=0)
        variance = modes.var(axis=0) + np.einsum("sii->i", covariances) / len(modes)
        sd = np.maximum(np.sqrt(variance), _LEAST_SD)
    return mean, sd
