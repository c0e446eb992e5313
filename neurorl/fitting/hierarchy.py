"""Empirical Bayes with a Laplace step (Huys et al. 2011).

It alternates between each subject's posterior mode and the group's distribution (see `group`).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import even_batches, parallel_map
from neurorl.data.subjects import Subject
from neurorl.fitting.estimates import SubjectFit, describe
from neurorl.fitting.group import (
    VAGUE,
    GroupModel,
    GroupPosterior,
    StandIns,
    fit_group,
    group_model,
    without_spread,
)
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import maximise
from neurorl.fitting.parameter_map import ParameterMap

FEWEST_SUBJECTS = 3
_FIRST_SD = 1.5  # in usual spreads
_TOLERANCE = 0.02  # of a coefficient's standard error, and in each log SD
_MAX_ROUNDS = 80


class Hierarchy(NamedTuple):
    """The group's distribution, and each subject's posterior, on the links' scales."""

    parameters: ParameterMap
    converged: bool
    used: np.ndarray  # which subjects could be fitted; the fields below are of those
    model: GroupModel
    stand_ins: StandIns
    posterior: GroupPosterior
    log_evidence: np.ndarray

    def is_unconstrained(self, weights: np.ndarray) -> np.ndarray:
        """For each row of weights on the coefficients: is its variance mostly the prior's?"""
        variance = np.einsum("ki,ij,kj->k", weights, self.posterior.covariance, weights)
        return variance > 0.5 * weights**2 @ (VAGUE * self.model.spread) ** 2

    def table(self) -> pd.DataFrame:
        """Where a formula has terms between subjects, the means are those at their reference."""
        sd, n = self.posterior.sd, len(self.posterior.sd)
        mean = self.posterior.coefficients[:n]
        unknown = self.is_unconstrained(np.eye(n, len(self.model.names)))
        low, median, high = (self.parameters.natural(mean + z * sd) for z in (-1.96, 0, 1.96))
        notes = np.select(
            [unknown, np.full(n, not self.converged), self._without_spread()],
            ["not constrained by the data", "did not converge", "no spread beyond the noise"],
            "",
        )
        errors = np.where(unknown, np.nan, np.sqrt(np.diag(self.posterior.covariance)[:n]))
        return pd.DataFrame(
            {"parameter": self.parameters.names, "scale": self.parameters.scales}
            | {"mean": mean, "mean_se": errors, "sd": sd}
            | {"median": median, "low": low, "high": high, "note": notes}
        )

    def _without_spread(self) -> np.ndarray:
        return without_spread(self.model, self.stand_ins, self.posterior)


def fit_hierarchy(
    spec: FitSpec, subjects: Sequence[Subject], n_jobs: int | None
) -> tuple[list[SubjectFit], Hierarchy]:
    everyone, parameters = group_model(spec, subjects), spec.parameters
    coefficients, sd = everyone.centre, _FIRST_SD * everyone.spread[: len(parameters.names)]
    positions = [np.empty((0, len(sd)))] * len(subjects)

    def expect(thorough: bool) -> list[SubjectFit]:
        jobs = list(zip(subjects, positions, everyone.loadings @ coefficients, strict=True))
        work = partial(_posterior_modes, spec, thorough, sd)
        size = even_batches(len(jobs), n_jobs)
        return parallel_map(work, jobs, n_jobs, "Fitting the group", size)

    fits = expect(thorough=True)
    used = np.array([not fit.failure for fit in fits])
    if used.sum() < FEWEST_SUBJECTS:
        raise ValueError(
            f"A group's distribution needs at least {FEWEST_SUBJECTS} subjects with data; "
            f"got {used.sum()}. Fit them separately."
        )
    model = everyone._replace(loadings=everyone.loadings[used])
    share, last, converged = 1.0, np.zeros(len(coefficients) + len(sd)), False
    for _ in range(_MAX_ROUNDS):
        positions = [fit.estimate.position for fit in fits]
        stand_ins = _laplace(parameters, fits, used, model.loadings @ coefficients, sd)[0]
        posterior = fit_group(model, stand_ins, sd)
        move, growth = posterior.coefficients - coefficients, np.log(posterior.sd / sd)
        step = np.append(move / np.sqrt(np.diag(posterior.covariance)), growth)
        # The stand-ins follow the modes, so full steps can swing to and fro.
        share, last = share / 2 if step @ last < 0 else min(1.0, 1.2 * share), step
        coefficients, sd = coefficients + share * move, sd * np.exp(share * growth)
        if converged := bool(share * np.abs(step).max() < _TOLERANCE):
            break
        fits = expect(thorough=False)

    fits = expect(thorough=True)
    stand_ins, slopes = _laplace(parameters, fits, used, model.loadings @ coefficients, sd)
    posterior = fit_group(model, stand_ins, sd)
    peaks = np.array([fit.estimate.objective for fit in fits])[used]
    precisions = stand_ins.information + np.diag(sd**-2.0)
    evidence = peaks - np.log(sd).sum() - 0.5 * np.linalg.slogdet(precisions)[1]
    # A subject's error includes that of the group's mean, toward which it is shrunk.
    in_cube = np.linalg.inv(posterior.covariances) * slopes[:, :, None] * slopes[:, None, :]
    for k, information in zip(np.flatnonzero(used), in_cube, strict=True):
        fits[k] = fits[k]._replace(estimate=fits[k].estimate._replace(information=information))
    return fits, Hierarchy(parameters, converged, used, model, stand_ins, posterior, evidence)


def _posterior_modes(
    spec: FitSpec,
    thorough: bool,
    sd: np.ndarray,
    jobs: Sequence[tuple[Subject, np.ndarray, np.ndarray]],
) -> list[SubjectFit]:
    """From the last round's optimum, and if `thorough` from the usual starts too."""
    likelihood, fits = Likelihood(spec), []
    for subject, last, mean in jobs:
        starts = np.vstack([last, spec.starts]) if thorough else np.array([last])
        estimate = maximise(likelihood, subject, starts, spec.parameters.normal_priors(mean, sd))
        if thorough:
            fits.append(describe(likelihood, subject, estimate))
        else:
            fits.append(SubjectFit(estimate, 0, "", []))
    return fits


def _laplace(
    parameters: ParameterMap,
    fits: Sequence[SubjectFit],
    used: np.ndarray,
    means: np.ndarray,
    sd: np.ndarray,
) -> tuple[StandIns, np.ndarray]:
    """Each posterior's Gaussian, less the prior; and the links' derivatives in the unit cube."""
    estimates = [fit.estimate for fit, is_used in zip(fits, used, strict=True) if is_used]
    modes, slopes = parameters.linked(np.array([x.values for x in estimates]))
    slopes = slopes * [x.jacobian for x in estimates]
    precisions = np.array([x.information for x in estimates])
    precisions /= slopes[:, :, None] * slopes[:, None, :]
    shift = np.einsum("sij,sj->si", precisions, modes) - means / sd**2
    return StandIns(precisions - np.diag(sd**-2.0), shift), slopes
