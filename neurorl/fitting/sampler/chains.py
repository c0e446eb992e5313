"""The chains' plain state, which can go to any worker and back, and one run of the kernel on it."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine._numba.bundle import Bundle
from neurorl.engine._numba.compiler import Kernel
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.sampler.moves import WEIGH, make_kernel, t_constant

_kernels: dict[Hashable, Kernel] = {}


class GroupPriors(NamedTuple):
    centre: np.ndarray  # of each coefficient's normal prior
    precision: np.ndarray
    sd_grid: np.ndarray  # for each log SD, where its table starts and the width of a cell
    sd_priors: np.ndarray  # the log density in each cell


class Target(NamedTuple):
    """What is sampled."""

    spec: FitSpec
    subjects: Sequence[Subject]
    loadings: np.ndarray
    priors: GroupPriors


class Proposals(NamedTuple):
    """These decide how fast a chain mixes, and not what it converges to.

    A Gaussian is held as the Cholesky `factor` L of its precision, and the `origin` Lᵀ mean.
    """

    information: np.ndarray  # with `shift`, the stand-ins
    shift: np.ndarray
    second_share: np.ndarray  # of each subject's proposals, for its second mode; 0 without one
    second_factor: np.ndarray
    second_origin: np.ndarray
    root_factor: np.ndarray  # of the SDs' square roots
    root_origin: np.ndarray
    tries: np.ndarray  # for each subject in a sweep


class State(NamedTuple):
    theta: np.ndarray  # subjects x parameters, on the links' scales
    coefficients: np.ndarray
    sds: np.ndarray  # the first row; the second is room for a proposal
    step: np.ndarray  # of the group, where 1 is independent of the last
    rng: np.ndarray


class Draws(NamedTuple):
    """The first axis is the draws', or the first two the chains' and the draws'."""

    subjects: np.ndarray
    coefficients: np.ndarray
    sds: np.ndarray
    log_weights: np.ndarray  # of importance samples, under the likelihood and the stand-in


def advance(
    target: Target, proposals: Proposals, job: int, n_draws: int, thin: int, states: Sequence[State]
) -> list[tuple[State, Draws]]:
    """Run each chain on. Its draws depend on its own state alone."""
    likelihood, loadings = Likelihood(target.spec, gradient=False), target.loadings
    problems = [likelihood.load_for_good(subject) for subject in target.subjects]
    n_subjects, n, n_coefficients = loadings.shape
    fixed = target.priors._asdict() | proposals._asdict()
    fixed |= {
        "problems": np.array([problem.address for problem in problems]),
        "links": target.spec.parameters.links,
        "loadings": loadings,
        "loading_products": np.einsum("ski,skj->kij", loadings, loadings),
        "second_log_determinant": np.log(np.einsum("sii->si", proposals.second_factor)).sum(axis=1),
    }
    fixed = {name: np.ascontiguousarray(x) for name, x in fixed.items()}
    room = {
        "factors": (2, n_subjects, n, n),
        "log_determinants": (2, n_subjects),
        "z": (2, n_subjects, n),
        "b": (2, n_subjects, n_coefficients, n),
        "group_factor": (2, n_coefficients, n_coefficients),
        "group_origin": (2, n_coefficients),
        "work": (3, n),
        **dict.fromkeys(["w", "proposed"], (n_subjects, n)),
        **dict.fromkeys(["loglik", "proposed_loglik"], (n_subjects,)),
        **dict.fromkeys(["group_w", "proposed_coefficients"], (n_coefficients,)),
        **dict.fromkeys(["mean", "origin"], (n,)),
    }
    results = []
    for before in states:
        state = State._make(np.array(x, order="C") for x in before)
        shapes = (n_subjects, n), (n_coefficients,), (n,), (2, n_subjects * (job == WEIGH))
        draws = Draws._make(np.zeros((n_draws, *shape)) for shape in shapes)
        chain = Bundle(
            **fixed,
            **state._asdict(),
            **{name: np.zeros(shape) for name, shape in room.items()},
            t_constant=t_constant(n),
            subject_draws=draws.subjects,
            coefficient_draws=draws.coefficients,
            sd_draws=draws.sds,
            log_weights=draws.log_weights,
        )
        if (key := (chain.schema, problems[0].schema)) not in _kernels:
            _kernels[key] = Kernel(make_kernel(*key), "the sampler", allocates=True)
        with likelihood.agent.explaining_errors():
            _kernels[key].run(chain.address, job, thin)
        results.append((state, draws))
    return results
