"""Where the chains start, and the proposals that warming up arrives at."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import special

from neurorl.fitting.group import VAGUE
from neurorl.fitting.hierarchy import Hierarchy
from neurorl.fitting.likelihood import Likelihood, Problem
from neurorl.fitting.optimiser import Estimate, search
from neurorl.fitting.parameter_map import STARTS_IN_BLOCK
from neurorl.fitting.sampler.chains import Draws, Proposals, State, Target, advance
from neurorl.fitting.sampler.moves import WEIGH

_APART = 3.0  # posterior SDs, beyond which an optimum is another mode
_NEGLIGIBLE = 12.0  # a mode this far below the best, in log density
_AS_GOOD = 3.0
_SECOND_SHARE = 0.3
_SAMPLES_EACH = 75  # importance samples of a subject, for each parameter
_MOST_TRIES = 9


def start(
    target: Target, hierarchy: Hierarchy, n_chains: int, rng: np.random.Generator
) -> tuple[Proposals, list[State]]:
    """From the Laplace approximation. The chains start wider apart than it would put them."""
    posterior, n_subjects = hierarchy.posterior, len(target.subjects)
    best, has_second, second, precisions = _modes(target, hierarchy)
    roots = np.sqrt(posterior.sd)
    # A subject tells of an SD only as far as its own value is known beside that SD.
    reliability = 1 - np.einsum("sii->si", posterior.covariances) / posterior.sd**2
    n_telling = np.sum(np.maximum(reliability, 0) ** 2, axis=0)
    proposals = Proposals(
        *hierarchy.stand_ins,
        has_second * _SECOND_SHARE,
        *_gaussian(second, precisions),
        *_gaussian(roots, np.diag((n_telling + 4) / roots**2)),
        np.ones(n_subjects, np.int64),
    )
    grid, n_cells = target.priors.sd_grid, target.priors.sd_priors.shape[1]
    allowed = grid[:, 0] + grid[:, 1], grid[:, 0] + (n_cells - 1) * grid[:, 1]
    states = []
    for k in range(n_chains):
        errors = np.sqrt(np.diag(posterior.covariance))
        sd = np.exp(np.clip(rng.normal(np.log(posterior.sd), 0.5), *allowed))
        states.append(
            State(
                theta=np.where(has_second[:, None] & bool(k % 2), second, best),
                coefficients=rng.normal(posterior.coefficients, 2 * errors),
                sds=np.array([sd, sd]),
                step=np.ones(1),
                rng=rng.integers(2**64, size=1, dtype=np.uint64),
            )
        )
    # If the whole group has another mode, half the chains start there, so that R-hat can tell.
    if (mirrored := _mirror_image(target, hierarchy)) is not None:
        stacked = target.loadings.reshape(mirrored.size, -1)
        coefficients = np.linalg.lstsq(stacked, mirrored.ravel())[0]
        states[1::2] = [x._replace(theta=mirrored, coefficients=coefficients) for x in states[1::2]]
    return proposals, states


def _gaussian(mean: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    factor = np.linalg.cholesky(precision)
    return factor, np.einsum("...jk,...j->...k", factor, mean)


def _rival(likelihood: Likelihood, problem: Problem, first: Estimate, slack: float) -> Estimate:
    """The best optimum that is apart from the first, and at most `slack` below; else the first."""
    starts = likelihood.spec.starts[: 2 * STARTS_IN_BLOCK]
    optima = [search(likelihood, problem, x[None]) for x in starts]
    gaps = [x.position - first.position for x in optima]
    apart = [gap @ first.information @ gap > _APART**2 for gap in gaps]
    rivals = [x for x in compress(optima, apart) if x.objective > first.objective - slack]
    return max(rivals, key=lambda x: x.objective, default=first)


def _modes(target: Target, hierarchy: Hierarchy) -> tuple[np.ndarray, ...]:
    """Each subject's best mode; whether it has a second; and that one's place and precision."""
    likelihood, parameters = Likelihood(target.spec), target.spec.parameters
    sd, rows = hierarchy.posterior.sd, []
    means = target.loadings @ hierarchy.posterior.coefficients
    estimates = compress(hierarchy.estimates, hierarchy.used)
    for subject, mean, first in zip(target.subjects, means, estimates, strict=True):
        second = first
        if first.n_reached < first.n_started:
            problem = likelihood.load(subject)._replace(priors=parameters.normal_priors(mean, sd))
            second = _rival(likelihood, problem, first, _NEGLIGIBLE)
        (best, other), (_, slopes) = parameters.linked(np.array([first.values, second.values]))
        slopes = slopes * second.jacobian
        precision = second.information / np.outer(slopes, slopes)
        rows.append((best, second is not first, other, precision))
    return tuple(map(np.array, zip(*rows, strict=True)))


def _mirror_image(target: Target, hierarchy: Hierarchy) -> np.ndarray | None:
    """Each subject's other mode under a vague prior, if every one has a mode about as good."""
    likelihood, parameters, model = Likelihood(target.spec), target.spec.parameters, hierarchy.model
    n, values = len(parameters.names), []
    vague = parameters.normal_priors(model.centre[:n], VAGUE * model.spread[:n])
    estimates = compress(hierarchy.estimates, hierarchy.used)
    for subject, estimate in zip(target.subjects, estimates, strict=True):
        problem = likelihood.load(subject)._replace(priors=vague)
        first = search(likelihood, problem, estimate.position[None])
        if (second := _rival(likelihood, problem, first, _AS_GOOD)) is first:
            return None
        values.append(second.values)
    return parameters.linked(np.array(values))[0]


def retune(
    target: Target, proposals: Proposals, draws: Draws, thin: int, rng: np.random.Generator
) -> Proposals:
    """From the later half of some chains' draws, with `thin` sweeps for each."""
    late = Draws._make(x[:, x.shape[1] // 2 :] for x in draws)
    roots = np.sqrt(late.sds).reshape(-1, late.sds.shape[-1])
    covariance = np.atleast_2d(np.cov(roots.T))
    covariance += np.diag(0.2 * np.diag(covariance) + 1e-6 * roots.mean(axis=0) ** 2)
    root_factor, root_origin = _gaussian(roots.mean(axis=0), np.linalg.inv(covariance))
    # Enough tries that a sweep would about halve each subject's autocorrelation.
    jumps = np.mean(np.diff(late.subjects, axis=1) ** 2, axis=(0, 1))
    correlation = 1 - 0.5 * jumps / np.maximum(late.subjects.var(axis=(0, 1)), 1e-300)
    highest, by_chance = correlation.max(axis=1), 3 / np.sqrt(len(roots))
    rate = -np.log(np.clip(highest, 0.01, 0.99)) / (thin * proposals.tries)
    most = np.where(highest > by_chance, _MOST_TRIES, proposals.tries)
    tries = np.clip(np.round(0.6 / rate), 1, most).astype(np.int64)
    proposals = proposals._replace(root_factor=root_factor, root_origin=root_origin, tries=tries)
    group = late.coefficients.mean(axis=(0, 1)), np.sqrt(np.mean(late.sds**2, axis=(0, 1)))
    return _match_moments(target, proposals, *group, rng)


def _match_moments(
    target: Target,
    proposals: Proposals,
    coefficients: np.ndarray,
    sd: np.ndarray,
    rng: np.random.Generator,
) -> Proposals:
    """Stand-ins that give each subject its true mean and covariance (expectation propagation).

    The stand-ins' errors then cancel over subjects, so a large group moves as freely as a small.
    """
    seed = rng.integers(2**64, size=1, dtype=np.uint64)
    state = State(proposals.shift, coefficients, np.array([sd, sd]), np.ones(1), seed)
    first_mode = proposals._replace(second_share=0 * proposals.second_share)
    ((_, samples),) = advance(target, first_mode, WEIGH, _SAMPLES_EACH * len(sd), 1, [state])
    own, standing_in = (_moments(samples.subjects, samples.log_weights[:, k]) for k in range(2))
    prior, pull = np.diag(sd**-2.0), target.loadings @ coefficients / sd**2
    old_covariance = np.linalg.inv(proposals.information + prior)
    old_mean = np.einsum("sij,sj->si", old_covariance, proposals.shift + pull)
    # The samples are mapped so that they give the old stand-in its known moments. That takes out
    # their noise, which would swamp a likelihood that says little beside the group's prior.
    factor = np.linalg.cholesky(standing_in.covariance)
    mapping = np.linalg.cholesky(old_covariance) @ np.linalg.inv(factor)
    change = np.einsum("sij,sj->si", mapping, own.mean - standing_in.mean)
    growth = mapping @ own.covariance @ mapping.mT - old_covariance
    # Few effective samples say little, so the old moments keep a share.
    trust = 1 / (1 + 4 * len(sd) / own.n_effective)[:, None]
    mean, covariance = old_mean + trust * change, old_covariance + trust[..., None] * growth
    # A stand-in may not curve upward, or wider SDs would have no posterior.
    sizes, directions = np.linalg.eigh((np.linalg.inv(covariance) - prior) * np.outer(sd, sd))
    information = (directions * np.maximum(sizes, 0)[:, None]) @ directions.mT / np.outer(sd, sd)
    shift = np.einsum("sij,sj->si", information + prior, mean) - pull
    return proposals._replace(information=information, shift=shift)


class _Moments(NamedTuple):
    """For each subject."""

    mean: np.ndarray
    covariance: np.ndarray
    n_effective: np.ndarray


def _moments(samples: np.ndarray, log_weights: np.ndarray) -> _Moments:
    """From draws x subjects x parameters, and draws x subjects."""
    weights = special.softmax(np.maximum(log_weights, -1e300), axis=0)
    mean = np.einsum("ds,dsk->sk", weights, samples)
    deviations = (samples - mean).transpose(1, 0, 2)
    covariance = (deviations * weights.T[..., None]).mT @ deviations
    return _Moments(mean, covariance, 1 / (weights**2).sum(axis=0))
