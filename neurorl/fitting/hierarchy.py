"""Empirical Bayes with a Laplace step (Huys et al. 2011).

It alternates between each subject's posterior mode and the group's distribution (see `group`).

A subject's evidence is the height of its posterior times the volume. Modes alone see the height,
and would drive a weakly known group to wherever the model is most flexible. So each stand-in is
tilted by the slope of the volume's logarithm too.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import even_batches, parallel_map
from neurorl.data.subjects import Subject
from neurorl.engine._numba.compiler import compiled
from neurorl.engine.links import inverse_link, link
from neurorl.fitting.estimates import SubjectFit, describe
from neurorl.fitting.group import (
    VAGUE,
    GroupModel,
    GroupPosterior,
    StandIns,
    fit_group,
    group_model,
    group_posterior,
    subject_covariances,
    without_spread,
)
from neurorl.fitting.likelihood import FitSpec, Likelihood, Problem, log_likelihood
from neurorl.fitting.optimiser import Estimate, search
from neurorl.fitting.parameter_map import ParameterMap
from neurorl.observations.trace import Trace

FEWEST_SUBJECTS = 3
_FIRST_SD = 1.5  # in usual spreads
_TOLERANCE = 0.02  # of a coefficient's standard error, and in each log SD
_MAX_ROUNDS, _LEAST_SHARE = 80, 0.1
_LONGEST_MOVE = 0.7  # in one round, in usual spreads
_NUDGE = 1e-3  # of an SD, for a finite difference


class Hierarchy(NamedTuple):
    """The group's distribution, and each subject's posterior, on the links' scales."""

    parameters: ParameterMap
    converged: bool
    estimates: list[Estimate]  # given the group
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


def obstacle_to_hierarchy(spec: FitSpec) -> str:
    """Why this spec can have no group's distribution, if it cannot."""
    if not spec.model.learner.smooth:
        return (
            "A group's distribution needs each subject's curvature, which the thresholds of "
            f"{spec.model.learner.name} do not give. Fit each subject alone, and call .intervals()."
        )
    if any(isinstance(term, Trace) for term in spec.terms):
        return "A trace's samples are not independent, so it has no hierarchical fit."
    return ""


def fit_hierarchy(spec: FitSpec, subjects: Sequence[Subject], n_jobs: int | None) -> Hierarchy:
    if obstacle := obstacle_to_hierarchy(spec):
        raise ValueError(obstacle)
    everyone, parameters = group_model(spec, subjects), spec.parameters
    coefficients, sd = everyone.centre, _FIRST_SD * everyone.spread[: len(parameters.names)]
    positions = [np.empty((0, len(sd)))] * len(subjects)

    def expect(thorough: bool) -> list[_Mode]:
        jobs = list(zip(subjects, positions, everyone.loadings @ coefficients, strict=True))
        work = partial(_posterior_modes, spec, thorough, sd)
        size = even_batches(len(jobs), n_jobs)
        return parallel_map(work, jobs, n_jobs, "Fitting the group", size)

    modes = expect(thorough=True)
    has_data = [any(term.n_observations(x) for term in spec.terms) for x in subjects]
    used = np.isfinite([mode.estimate.objective for mode in modes]) & has_data
    if used.sum() < FEWEST_SUBJECTS:
        raise ValueError(
            f"A group's distribution needs at least {FEWEST_SUBJECTS} subjects with data; "
            f"got {used.sum()}. Fit them separately."
        )
    model = everyone._replace(loadings=everyone.loadings[used])
    share, last, converged = 1.0, np.zeros(len(coefficients) + len(sd)), False
    spreads = np.append(model.spread, np.ones(len(sd)))
    for _ in range(_MAX_ROUNDS):
        positions = [mode.estimate.position for mode in modes]
        posterior = fit_group(model, _stand_ins(compress(modes, used), sd), sd)
        move = np.append(posterior.coefficients - coefficients, np.log(posterior.sd / sd))
        step = move / np.append(np.sqrt(np.diag(posterior.covariance)), np.ones(len(sd)))
        # The stand-ins hold only near the modes, so full steps can overshoot, or swing to and fro.
        share = max(share / 2, _LEAST_SHARE) if step @ last < 0 else min(1.0, 1.3 * share)
        move *= min(share, _LONGEST_MOVE / np.abs(move / spreads).max(initial=1e-9))
        coefficients, sd, last = (
            coefficients + move[: -len(sd)],
            sd * np.exp(move[-len(sd) :]),
            step,
        )
        if converged := bool(share * np.abs(step).max() < _TOLERANCE):
            break
        modes = expect(thorough=False)

    modes = expect(thorough=True)
    stand_ins, estimates = _stand_ins(compress(modes, used), sd), [x.estimate for x in modes]
    posterior = group_posterior(model, stand_ins, sd)
    peaks = np.array([estimate.objective for estimate in compress(estimates, used)])
    precisions = stand_ins.information + np.diag(sd**-2.0)
    evidence = peaks - np.log(sd).sum() - 0.5 * np.linalg.slogdet(precisions)[1]
    return Hierarchy(parameters, converged, estimates, used, model, stand_ins, posterior, evidence)


def subject_fits(
    spec: FitSpec, subjects: Sequence[Subject], hierarchy: Hierarchy, n_jobs: int | None
) -> list[SubjectFit]:
    """A subject's error includes that of the group's distribution, toward which it is shrunk."""
    jobs = list(zip(subjects, hierarchy.estimates, strict=True))
    fits = parallel_map(partial(_describe, spec), jobs, n_jobs, "Describing the subjects")
    covariances = subject_covariances(hierarchy.model, hierarchy.stand_ins, hierarchy.posterior)
    for k, covariance in zip(np.flatnonzero(hierarchy.used), covariances, strict=True):
        estimate = fits[k].estimate
        slopes = spec.parameters.linked(estimate.values[None])[1][0] * estimate.jacobian
        information = np.linalg.inv(covariance) * np.outer(slopes, slopes)
        fits[k] = fits[k]._replace(estimate=estimate._replace(information=information))
    return fits


def _describe(spec: FitSpec, jobs: Sequence[tuple[Subject, Estimate]]) -> list[SubjectFit]:
    likelihood = Likelihood(spec)
    return [describe(likelihood, *job) for job in jobs]


class _Mode(NamedTuple):
    """A subject's posterior mode, and its likelihood there, on the links' scales."""

    estimate: Estimate
    position: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    nudged: np.ndarray  # the information, after a nudge to each parameter


def _posterior_modes(
    spec: FitSpec,
    thorough: bool,
    sd: np.ndarray,
    jobs: Sequence[tuple[Subject, np.ndarray, np.ndarray]],
) -> list[_Mode]:
    """From the last round's optimum, and if `thorough` from the usual starts too."""
    likelihood, modes = Likelihood(spec), []
    for subject, last, mean in jobs:
        starts = np.vstack([last, spec.starts]) if thorough else np.array([last])
        problem = likelihood.load(subject)._replace(priors=spec.parameters.normal_priors(mean, sd))
        estimate = search(likelihood, problem, starts)
        modes.append(_Mode(estimate, *_around(problem, spec.parameters.links, _NUDGE * sd)))
    return modes


@compiled("the Laplace step")
def _around(problem: Problem, links: np.ndarray, nudges: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of a `_Mode` from `position` on, at `problem.values`."""
    n = len(nudges)
    position, gradient, jacobian = np.zeros(n), np.zeros(n), np.zeros(n)
    information = np.zeros((n + 1, n, n))  # after a nudge to each parameter; then without one
    for k in range(n):
        position[k] = link(links[k, 0], links[k, 1], links[k, 2], problem.values[k])[0]
    for nudged in range(n + 1):
        for k in range(n):
            z = position[k] + nudges[k] * (k == nudged)
            problem.values[k], jacobian[k] = inverse_link(links[k, 0], links[k, 1], links[k, 2], z)
        log_likelihood(problem)
        for k in range(n):
            gradient[k] = problem.gradient[k] * jacobian[k]
            for j in range(n):
                information[nudged, k, j] = problem.information[k, j] * jacobian[k] * jacobian[j]
    return position, gradient, information[n], information[:n]


def _stand_ins(modes: Iterable[_Mode], sd: np.ndarray) -> StandIns:
    fields = zip(*(mode[1:] for mode in modes), strict=True)
    position, gradient, information, nudged = map(np.array, fields)
    slopes = (nudged - information[:, None]) / (_NUDGE * sd[:, None, None])
    covariance = np.linalg.inv(information + np.diag(sd**-2.0))
    tilt = -0.5 * np.einsum("sij,skij->sk", covariance, np.nan_to_num(slopes))
    return StandIns(information, np.einsum("sij,sj->si", information, position) + gradient + tilt)
