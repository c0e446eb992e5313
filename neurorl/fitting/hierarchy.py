"""Empirical Bayes by EM with a Laplace step (Huys et al. 2011).

Each parameter is normal over subjects on a scale without bounds: logit, log or its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from neurorl.fitting import priors as prior
from neurorl.fitting.fitter import Estimate, Fitter
from neurorl.fitting.group import Fitted, describe
from neurorl.fitting.parallel import spread
from neurorl.fitting.plan import Plan
from neurorl.fitting.space import from_cube
from neurorl.fitting.subjects import Subject

FEWEST_SUBJECTS = 3
_SCALES = {prior.IDENTITY: "linear", prior.LOG: "log", prior.LOGIT: "logit"}
_FIRST_SD, _LEAST_SD, _TOLERANCE, _MAX_ROUNDS, _INNER_ROUNDS = 1.5, 0.02, 2e-3, 60, 25


class Scales:
    """The free parameters' links, as the rows of a table of priors."""

    def __init__(self, plan: Plan) -> None:
        self.table = plan.priors.copy()
        for row, name in zip(self.table, plan.model.free, strict=True):
            low, high = plan.model.parameters[name].valid
            link = prior.IDENTITY if np.isinf(low) else prior.LOG if np.isinf(high) else prior.LOGIT
            row[[prior.LOW, prior.HIGH, prior.LINK]] = low, high, link
        self.names = [_SCALES[link] for link in self.table[:, prior.LINK]]

    def forward(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Subjects x parameters on the linked scale, and the link's slope."""
        pairs = [[prior.linked(*x) for x in zip(self.table, row, strict=True)] for row in values]
        return np.array(pairs)[..., 0], np.array(pairs)[..., 1]

    def back(self, z: np.ndarray) -> np.ndarray:
        low, high, link = self.table[:, [prior.LOW, prior.HIGH, prior.LINK]].T
        with np.errstate(invalid="ignore", over="ignore"):
            return np.choose(link.astype(int), [z, low + np.exp(z), low + (high - low) * expit(z)])

    def priors(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        table = self.table.copy()
        table[:, prior.MEAN], table[:, prior.PRECISION] = mean, sd**-2.0
        return table


class Hierarchy(NamedTuple):
    """The group's distribution, and each subject's posterior, on the linked scale."""

    scales: Scales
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

    def table(self, names: Sequence[str]) -> pd.DataFrame:
        weight = (self.reliabilities() / self.sd[:, None] ** 2).sum(axis=0)
        low, median, high = (self.scales.back(self.mean + z * self.sd) for z in (-1.96, 0, 1.96))
        columns: dict[str, Any] = {"parameter": names, "scale": self.scales.names}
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
    plan: Plan, subjects: Sequence[Subject], n_jobs: int | None
) -> tuple[list[Fitted], Hierarchy]:
    if not plan.model.free:
        raise ValueError("A hierarchical fit needs at least one free parameter.")
    scales, bounds = Scales(plan), Fitter(plan).bounds(subjects[0])
    middle = [from_cube(bounds, k, 0.5)[0] for k in range(len(bounds))]
    mean = scales.forward(np.array([middle]))[0][0]
    sd, places = np.full(len(mean), _FIRST_SD), [None] * len(subjects)

    def expect(thorough: bool) -> list[Any]:
        current = replace(plan, priors=scales.priors(mean, sd))
        jobs = list(zip(subjects, places, strict=True))
        work = partial(_posterior_modes, current, thorough)
        return spread(work, jobs, n_jobs, "Fitting the group", batches_per_worker=1)

    fits = expect(thorough=True)
    used = np.array([not fit.problem for fit in fits])
    if used.sum() < FEWEST_SUBJECTS:
        raise ValueError(
            f"A hierarchical fit needs at least {FEWEST_SUBJECTS} subjects with data; "
            f"got {used.sum()}. Fit them separately."
        )
    estimates, converged = [fit.estimate for fit in fits], False
    for _ in range(_MAX_ROUNDS):
        places = [estimate.place for estimate in estimates]
        before = np.append(mean, sd)
        mean, sd = _maximise(*_laplace(scales, estimates, used), mean, sd)
        if converged := bool(np.abs(np.append(mean, sd) - before).max() < _TOLERANCE):
            break
        estimates = expect(thorough=False)

    fits = expect(thorough=True)
    modes, precisions = _laplace(scales, [fit.estimate for fit in fits], used)
    peaks = np.array([fit.estimate.objective for fit in fits])[used]
    evidence = peaks - np.log(sd).sum() - 0.5 * np.linalg.slogdet(precisions)[1]
    return fits, Hierarchy(scales, mean, sd, converged, used, modes, precisions, evidence)


def _posterior_modes(plan: Plan, thorough: bool, jobs: Sequence[tuple[Subject, Any]]) -> list[Any]:
    """From the last round's optimum, and if `thorough` from the usual starts too."""
    fitter = Fitter(plan)
    found: list[Any] = []
    for subject, place in jobs:
        starts = np.vstack([place] * (place is not None) + [plan.starts] * thorough)
        problem = fitter.problem(subject, subject.counted, subject.signals)
        estimate = fitter.solve(problem, starts, plan.use_all_starts)
        found.append(describe(fitter, subject, estimate) if thorough else estimate)
    return found


def _laplace(
    scales: Scales, estimates: Sequence[Estimate], used: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    found = Estimate._make(np.array(field)[used] for field in zip(*estimates, strict=True))
    modes, slopes = scales.forward(found.values)
    per_unit = 1 / (slopes * found.stretch)
    return modes, found.information * per_unit[:, :, None] * per_unit[:, None, :]


def _maximise(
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
