"""One sweep of the chain, compiled. Every move is an exact Metropolis-Hastings step.

The model is that of `group`. A subject's stand-in and the group's prior make a Gaussian with
precision LLᵀ, under which w = Lᵀθ - z - Bγ is standard normal. A sweep has three moves:

1. Each subject gets an independent proposal, mostly from that Gaussian with heavier tails.
2. The group moves on the stand-ins alone, with every w held so that the subjects follow. One
   exact test accepts or rejects it. This mixes well where a subject says little.
3. The group is drawn given the subjects. This mixes well where a subject says much.

`c` is the bundle that `chains` makes. The factors of two sets of SDs are kept, in `slot` 0 and 1.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neurorl.engine._numba.bundle import Schema, opener
from neurorl.engine.links import inverse_link
from neurorl.engine.rng import normal, uniform
from neurorl.fitting.likelihood import log_likelihood

Chain = Any
SWEEP, WARM_UP, WEIGH = range(3)  # what the kernel is asked to do

_DOF = 8  # of the proposals' t distributions
_FROM_PRIOR = 0.08  # the share of a subject's proposals, which covers the flat tails of likelihoods
_CHEAP_STEPS = 3  # of the SDs on the stand-ins, for each exact test
_CENTRED_STEPS = 8
_ACCEPTANCE = 0.3  # that warming up aims at for the group, by shortening its step


def _cholesky(matrix: np.ndarray) -> float:
    """In place, in the lower triangle. Gives the logarithm of the factor's determinant."""
    determinant = 1.0
    for k in range(len(matrix)):
        for j in range(k + 1):
            left = matrix[k, j]
            for i in range(j):
                left -= matrix[k, i] * matrix[j, i]
            matrix[k, j] = math.sqrt(left) if j == k else left / matrix[j, j]
        determinant *= matrix[k, k]
    return math.log(determinant)


def _solve_lower(factor: np.ndarray, x: np.ndarray) -> None:
    for k in range(len(x)):
        for j in range(k):
            x[k] -= factor[k, j] * x[j]
        x[k] /= factor[k, k]


def _unwhiten(factor: np.ndarray, origin: np.ndarray, w: np.ndarray, x: np.ndarray) -> None:
    """x = L⁻ᵀ(origin + w)."""
    for k in range(len(x) - 1, -1, -1):
        left = origin[k] + w[k]
        for j in range(k + 1, len(x)):
            left -= factor[j, k] * x[j]
        x[k] = left / factor[k, k]


def _whiten(factor: np.ndarray, origin: np.ndarray, x: np.ndarray, w: np.ndarray) -> float:
    """w = Lᵀx - origin. Gives its squared length."""
    square = 0.0
    for k in range(len(x)):
        w[k] = -origin[k]
        for j in range(k, len(x)):
            w[k] += factor[j, k] * x[j]
        square += w[k] * w[k]
    return square


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] = source[k]


def _accepts(c: Chain, log_ratio: float) -> bool:
    return log_ratio >= 0 or uniform(c.rng) < math.exp(log_ratio)


def _log_sd_prior(c: Chain, k: int, sd: float) -> float:
    """The density of the logarithm of SD k, from its table."""
    place = (math.log(sd) - c.sd_grid[k, 0]) / c.sd_grid[k, 1]
    return c.sd_priors[k, int(place)] if 0 <= place < c.sd_priors.shape[1] else -math.inf


def _prior_precision(c: Chain, sd: np.ndarray, precision: np.ndarray, pull: np.ndarray) -> None:
    """That of the coefficients if the subjects were known, and their own prior's pull."""
    for i in range(len(pull)):
        for j in range(len(pull)):
            precision[i, j] = (i == j) * c.precision[i]
            for k in range(len(sd)):
                precision[i, j] += c.loading_products[k, i, j] / (sd[k] * sd[k])
        pull[i] = c.precision[i] * c.centre[i]


def _factorise(c: Chain, slot: int) -> float:
    """At the slot's SDs. Gives their logarithms' posterior density, under the stand-ins."""
    sd, precision, pull = c.sds[slot], c.group_factor[slot], c.group_origin[slot]
    n, total, inverse = len(sd), 0.0, c.work[0]
    _prior_precision(c, sd, precision, pull)
    for k in range(n):
        total += _log_sd_prior(c, k, sd[k]) - len(c.theta) * math.log(sd[k])
        inverse[k] = 1 / (sd[k] * sd[k])
    for s in range(len(c.theta)):
        factor, z, b = c.factors[slot, s], c.z[slot, s], c.b[slot, s]
        for k in range(n):
            for j in range(k + 1):
                factor[k, j] = c.information[s, k, j]
            factor[k, k] += inverse[k]
            z[k] = c.shift[s, k]
        c.log_determinants[slot, s] = _cholesky(factor)
        _solve_lower(factor, z)
        total -= c.log_determinants[slot, s]
        for k in range(n):
            total += 0.5 * z[k] * z[k]
        for i in range(len(pull)):
            for k in range(n):
                b[i, k] = c.loadings[s, k, i] * inverse[k]
            _solve_lower(factor, b[i])
            for k in range(n):
                pull[i] += b[i, k] * z[k]
                for j in range(i + 1):
                    precision[i, j] -= b[i, k] * b[j, k]
    total -= _cholesky(precision)
    _solve_lower(precision, pull)
    for i in range(len(pull)):
        total += 0.5 * pull[i] * pull[i]
    return total


def _locate(c: Chain, slot: int, s: int, coefficients: np.ndarray) -> None:
    """Subject s's prior mean Aγ, and its origin z + Bγ."""
    for k in range(len(c.mean)):
        mean, origin = 0.0, c.z[slot, s, k]
        for i in range(len(coefficients)):
            mean += c.loadings[s, k, i] * coefficients[i]
            origin += c.b[slot, s, i, k] * coefficients[i]
        c.mean[k], c.origin[k] = mean, origin


def _stand_in(c: Chain, s: int, theta: np.ndarray) -> float:
    total = 0.0
    for k in range(len(theta)):
        total += c.shift[s, k] * theta[k]
        for j in range(len(theta)):
            total -= 0.5 * theta[k] * c.information[s, k, j] * theta[j]
    return total


def _propose(c: Chain, s: int, theta: np.ndarray) -> None:
    """From the group's prior, or from a t distribution at the stand-in or at a second mode."""
    w, which, product = c.work[0], uniform(c.rng), 1.0
    for _ in range(_DOF // 2):
        product *= 1 - uniform(c.rng)
    stretch = math.sqrt(-0.5 * _DOF / math.log(product))
    for k in range(len(theta)):
        z = normal(c.rng)
        theta[k], w[k] = c.mean[k] + c.sds[0, k] * z, stretch * z
    if which >= _FROM_PRIOR + c.second_share[s]:
        _unwhiten(c.factors[0, s], c.origin, w, theta)
    elif which >= _FROM_PRIOR:
        _unwhiten(c.second_factor[s], c.second_origin[s], w, theta)


def _log_densities(c: Chain, s: int, theta: np.ndarray, log_volume: float) -> tuple[float, float]:
    """Under the group's prior, whose SDs' product has this logarithm; and under `_propose`."""
    n, prior = len(theta), -log_volume
    for k in range(n):
        prior -= 0.5 * ((theta[k] - c.mean[k]) / c.sds[0, k]) ** 2
    square = _whiten(c.factors[0, s], c.origin, theta, c.work[0])
    first = c.log_determinants[0, s] - (_DOF + n) / 2 * math.log(1 + square / _DOF)
    density = (1 - _FROM_PRIOR - c.second_share[s]) * math.exp(first)
    if c.second_share[s]:
        square = _whiten(c.second_factor[s], c.second_origin[s], theta, c.work[0])
        second = c.second_log_determinant[s] - (_DOF + n) / 2 * math.log(1 + square / _DOF)
        density += c.second_share[s] * math.exp(second)
    return prior, math.log(c.t_constant * density + _FROM_PRIOR * math.exp(prior))


def t_constant(n: int) -> float:
    """The normalising constant of the proposals' t in n dimensions, over the normal's."""
    return math.exp(math.lgamma((_DOF + n) / 2) - math.lgamma(_DOF / 2)) * (2 / _DOF) ** (n / 2)


def _log_volume(c: Chain) -> float:
    total = 0.0
    for sd in c.sds[0]:
        total += math.log(sd)
    return total


def _propose_sds(c: Chain, old: np.ndarray, new: np.ndarray) -> float:
    """A Crank-Nicolson step that keeps a t distribution of the SDs' square roots.

    Gives the logarithm of the Hastings factor, for a density of the SDs' logarithms.
    """
    n, step, root, w, log_ratio = len(old), c.step[0], c.work[0], c.work[1], 0.0
    for k in range(n):
        root[k] = math.sqrt(old[k])
    before, chi_square, after = _whiten(c.root_factor, c.root_origin, root, w), 0.0, 0.0
    for _ in range(_DOF + n):
        chi_square += normal(c.rng) ** 2
    stretch = step * math.sqrt((_DOF + before) / chi_square)
    for k in range(n):
        w[k] = math.sqrt(1 - step * step) * w[k] + stretch * normal(c.rng)
        after += w[k] * w[k]
    _unwhiten(c.root_factor, c.root_origin, w, root)
    for k in range(n):
        if root[k] <= 0:
            return -math.inf
        new[k] = root[k] * root[k]
        log_ratio += 0.5 * math.log(old[k] / new[k])
    return log_ratio + (_DOF + n) / 2 * math.log((_DOF + after) / (_DOF + before))


def _draw_group_given_subjects(c: Chain) -> None:
    sd, precision, pull, w = c.sds[0], c.group_factor[0], c.group_origin[0], c.group_w
    n_subjects = len(c.theta)
    _prior_precision(c, sd, precision, pull)
    for i in range(len(pull)):
        w[i] = normal(c.rng)
        for k in range(len(sd)):
            total = 0.0
            for s in range(n_subjects):
                total += c.loadings[s, k, i] * c.theta[s, k]
            pull[i] += total / (sd[k] * sd[k])
    _cholesky(precision)
    _solve_lower(precision, pull)
    _unwhiten(precision, pull, w, c.coefficients)
    for k in range(len(sd)):
        squares = 0.0
        for s in range(n_subjects):
            deviation = c.theta[s, k]
            for i in range(len(pull)):
                deviation -= c.loadings[s, k, i] * c.coefficients[i]
            squares += deviation * deviation
        for _ in range(_CENTRED_STEPS):
            growth = (2 * uniform(c.rng) - 1) * 3 / math.sqrt(n_subjects)
            new = sd[k] * math.exp(growth)
            log_ratio = _log_sd_prior(c, k, new) - _log_sd_prior(c, k, sd[k]) - n_subjects * growth
            if _accepts(c, log_ratio - 0.5 * squares * (1 / (new * new) - 1 / (sd[k] * sd[k]))):
                sd[k] = new


def make_kernel(schema: Schema, problem_schema: Schema) -> Callable[[int, int, int], int]:
    open_chain, open_problem = opener(schema), opener(problem_schema)

    def exact(c: Chain, s: int, theta: np.ndarray) -> float:
        """Subject s's log-likelihood."""
        problem = open_problem(c.problems[s])
        for k in range(len(theta)):
            kind, low, high = c.links[k, 0], c.links[k, 1], c.links[k, 2]
            problem.values[k] = inverse_link(kind, low, high, theta[k])[0]
        loglik = log_likelihood(problem)
        return loglik if math.isfinite(loglik) else -math.inf

    def move_subjects(c: Chain) -> None:
        """A subject that is hard to move gets more tries, and every second is a random walk."""
        log_volume = _log_volume(c)
        for s in range(len(c.theta)):
            old, new, w = c.theta[s], c.proposed[s], c.work[1]
            _locate(c, 0, s, c.coefficients)
            old_prior, old_proposal = _log_densities(c, s, old, log_volume)
            for attempt in range(c.tries[s]):
                if attempt % 2:
                    _whiten(c.factors[0, s], c.origin, old, w)
                    stride = 3 * uniform(c.rng) / math.sqrt(len(w))
                    for k in range(len(w)):
                        w[k] += stride * normal(c.rng)
                    _unwhiten(c.factors[0, s], c.origin, w, new)
                else:
                    _propose(c, s, new)
                loglik, (prior, proposal) = exact(c, s, new), _log_densities(c, s, new, log_volume)
                hastings = 0.0 if attempt % 2 else old_proposal - proposal
                if _accepts(c, loglik + prior - c.loglik[s] - old_prior + hastings):
                    _copy(new, old)
                    c.loglik[s], old_prior, old_proposal = loglik, prior, proposal

    def move_group(c: Chain, density: float) -> bool:
        """From slot 0, whose SDs have this density."""
        log_ratio, slot, step, w = 0.0, 0, c.step[0], c.group_w
        for s in range(len(c.theta)):
            _locate(c, 0, s, c.coefficients)
            _whiten(c.factors[0, s], c.origin, c.theta[s], c.w[s])
            log_ratio -= c.loglik[s] - _stand_in(c, s, c.theta[s])
        _whiten(c.group_factor[0], c.group_origin[0], c.coefficients, w)
        _copy(c.sds[0], c.work[2])
        for _ in range(_CHEAP_STEPS):
            hastings = _propose_sds(c, c.sds[slot], c.sds[1 - slot])
            if hastings > -math.inf:
                reached = _factorise(c, 1 - slot)
                if _accepts(c, reached - density + hastings):
                    slot, density = 1 - slot, reached
        for i in range(len(w)):
            w[i] = math.sqrt(1 - step * step) * w[i] + step * normal(c.rng)
        _unwhiten(c.group_factor[slot], c.group_origin[slot], w, c.proposed_coefficients)
        for s in range(len(c.theta)):
            _locate(c, slot, s, c.proposed_coefficients)
            _unwhiten(c.factors[slot, s], c.origin, c.w[s], c.proposed[s])
            c.proposed_loglik[s] = exact(c, s, c.proposed[s])
            log_ratio += c.proposed_loglik[s] - _stand_in(c, s, c.proposed[s])
        if not _accepts(c, log_ratio):
            _copy(c.work[2], c.sds[0])
            return False
        _copy(c.sds[slot], c.sds[0])
        _copy(c.proposed_coefficients, c.coefficients)
        _copy(c.proposed_loglik, c.loglik)
        for s in range(len(c.theta)):
            _copy(c.proposed[s], c.theta[s])
        return True

    def weigh(c: Chain) -> None:
        """Importance samples of each subject given the group: its own, and its stand-in's."""
        _factorise(c, 0)
        for s in range(len(c.theta)):
            _locate(c, 0, s, c.coefficients)
            for draw in range(len(c.subject_draws)):
                theta = c.subject_draws[draw, s]
                _propose(c, s, theta)
                prior, proposal = _log_densities(c, s, theta, _log_volume(c))
                c.log_weights[draw, 0, s] = exact(c, s, theta) + prior - proposal
                c.log_weights[draw, 1, s] = _stand_in(c, s, theta) + prior - proposal

    def run(address: int, job: int, thin: int) -> int:
        """Fill the bundle's draws, with `thin` sweeps for each."""
        c = open_chain(address)
        if job == WEIGH:
            weigh(c)
            return 0
        for s in range(len(c.theta)):
            c.loglik[s] = exact(c, s, c.theta[s])
        for draw in range(len(c.subject_draws)):
            for _ in range(thin):
                density = _factorise(c, 0)
                move_subjects(c)
                moved = move_group(c, density)
                _draw_group_given_subjects(c)
                if job == WARM_UP:
                    c.step[0] = min(c.step[0] * math.exp(0.15 * (moved - _ACCEPTANCE)), 1.0)
            _copy(c.coefficients, c.coefficient_draws[draw])
            _copy(c.sds[0], c.sd_draws[draw])
            for s in range(len(c.theta)):
                _copy(c.theta[s], c.subject_draws[draw, s])
        return 0

    return run
