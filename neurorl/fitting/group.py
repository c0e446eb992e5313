"""The linear mixed model of a group, on the links' scales.

Subject s has the parameters θ_s = A_s γ + u_s, where u_s is normal with one SD for each parameter.
γ holds the group's means, and then the effects that differ only between subjects.

Here each subject's log-likelihood has a Gaussian stand-in, h·θ - ½ θ·Fθ, so that every integral
is closed and needs no replay.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from neurorl.data.subjects import Subject
from neurorl.fitting.likelihood import FitSpec

VAGUE = 4.0  # the SD of a coefficient's prior in a fit, in usual spreads
_LEAST_SD = 1e-3  # likewise


class GroupModel(NamedTuple):
    names: list[str]  # of the coefficients γ; the subjects' parameters come first
    loadings: np.ndarray  # A: subjects x parameters x coefficients
    centre: np.ndarray  # a usual value of each coefficient,
    spread: np.ndarray  # and a usual spread, which follow the unit of reward


class StandIns(NamedTuple):
    information: np.ndarray  # F: subjects x parameters x parameters
    shift: np.ndarray  # h: subjects x parameters


class GroupPosterior(NamedTuple):
    """Given the SDs."""

    sd: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray  # of the coefficients
    modes: np.ndarray  # of the subjects
    covariances: np.ndarray  # of the subjects, with the coefficients' uncertainty
    scores: np.ndarray  # each subject's gradient in the coefficients
    information: np.ndarray  # and its information about them
    log_likelihood: float  # less a constant, with the subjects and coefficients integrated out
    slope: np.ndarray  # of that, in each log SD


def group_model(spec: FitSpec, subjects: Sequence[Subject]) -> GroupModel:
    """For all the subjects of the table from which the spec's design was made."""
    names, between = spec.parameters.names, spec.model.design.between
    if not names:
        raise ValueError("A hierarchical fit needs at least one free parameter.")
    has_trials = np.array([subject.tape.n_steps > 0 for subject in subjects])
    centre, spread = spec.parameters.typical([x.tape for x in subjects if x.tape.n_steps])
    loadings = np.tile(np.eye(len(names), len(names) + len(between)), (len(subjects), 1, 1))
    for j, shares in enumerate(between.values(), len(names)):
        for name, share in shares.items():
            loadings[has_trials, names.index(name), j] = share
        spans = np.ptp(loadings[has_trials, :, j], axis=0) / spread[: len(names)]
        centre, spread = np.append(centre, 0.0), np.append(spread, 1 / spans.max())
    return GroupModel([*names, *(effect.name for effect in between)], loadings, centre, spread)


def group_posterior(model: GroupModel, stand_ins: StandIns, sd: np.ndarray) -> GroupPosterior:
    (own, shift), loadings = stand_ins, model.loadings
    precision, prior = sd**-2.0, (VAGUE * model.spread) ** -2.0
    conditional = np.linalg.inv(own + np.diag(precision))
    follows = (conditional * precision) @ loadings  # how a subject's mode moves with γ
    information = follows.mT @ own @ loadings
    pulls = np.einsum("sij,si->sj", follows, shift)
    covariance = np.linalg.inv(information.sum(axis=0) + np.diag(prior))
    pull = pulls.sum(axis=0) + prior * model.centre
    coefficients = covariance @ pull
    alone = np.einsum("sij,sj->si", conditional, shift)
    modes = alone + follows @ coefficients
    lag = follows - loadings
    squares = (modes - loadings @ coefficients) ** 2
    squares += np.einsum("sii->si", conditional) + (lag @ covariance * lag).sum(axis=2)
    volumes = np.linalg.slogdet(conditional * precision)[1].sum() + np.linalg.slogdet(covariance)[1]
    return GroupPosterior(
        sd=sd,
        coefficients=coefficients,
        covariance=covariance,
        modes=modes,
        covariances=conditional + follows @ covariance @ follows.mT,
        scores=pulls - information @ coefficients,
        information=information,
        log_likelihood=0.5 * (np.sum(alone * shift) + pull @ coefficients + volumes),
        slope=(squares * precision - 1).sum(axis=0),
    )


def fit_group(model: GroupModel, stand_ins: StandIns, start: np.ndarray) -> GroupPosterior:
    """At the most probable log SDs, under half-normal priors.

    The likeliest SD of a small group is often 0, and the subjects' errors would vanish with it.
    The mode of its logarithm is never there (Chung et al. 2013).
    """
    spread = model.spread[: len(start)]

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        posterior, square = group_posterior(model, stand_ins, spread * np.exp(x)), np.exp(2 * x)
        return np.sum(square / 2 - x) - posterior.log_likelihood, square - 1 - posterior.slope

    bounds = [(np.log(_LEAST_SD), np.log(20))] * len(start)
    options = {"gtol": 1e-2, "ftol": 0, "maxiter": 50}
    best = minimize(cost, np.log(start / spread), jac=True, bounds=bounds, options=options)
    return group_posterior(model, stand_ins, spread * np.exp(best.x))


def subject_covariances(
    model: GroupModel, stand_ins: StandIns, fitted: GroupPosterior
) -> np.ndarray:
    """With the SDs' uncertainty too, by the delta method (Kass & Steffey 1989)."""
    total, nudge = fitted.covariances.copy(), 0.01
    prior = 2 * (fitted.sd / model.spread[: len(fitted.sd)]) ** 2  # its curvature in the log SD
    for k, alone in enumerate(np.eye(len(prior))):
        nudged = group_posterior(model, stand_ins, fitted.sd * np.exp(nudge * alone))
        curvature = max(prior[k] - (nudged.slope[k] - fitted.slope[k]) / nudge, 1.0)
        slopes = (nudged.modes - fitted.modes) / nudge
        total += slopes[:, :, None] * slopes[:, None, :] / curvature
    return total


def without_spread(model: GroupModel, stand_ins: StandIns, fitted: GroupPosterior) -> np.ndarray:
    """For each parameter, whether one value for all subjects explains the data as well."""
    least = _LEAST_SD * model.spread[: len(fitted.sd)]
    shared = [
        group_posterior(model, stand_ins, np.where(alone, least, fitted.sd)).log_likelihood
        for alone in np.eye(len(least), dtype=bool)
    ]
    return np.array(shared) >= fitted.log_likelihood
