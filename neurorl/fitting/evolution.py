"""Differential evolution in the unit cube, for a rule whose thresholds make a gradient mislead."""

import zlib
from typing import Any

import numpy as np

from neurorl.engine._numba.compiler import compiled
from neurorl.fitting.likelihood import Problem, log_posterior, new_point

MEMBERS_A_PARAMETER = 8
_MUTATION = (0.4, 0.8)  # the range of a step, in differences between members
_GENERATIONS = 100
_SETTLED = 1.0  # the search stops when most members are so near the best, in log-likelihood
_MOST = 0.75
_WORST = 1e100  # stands in for a likelihood that is not finite


@compiled("the search without gradients")
def _losses(problem: Problem, positions: np.ndarray) -> np.ndarray:
    point, losses = new_point(positions.shape[1]), np.empty(len(positions))
    for member in range(len(positions)):
        for k in range(positions.shape[1]):
            point.position[k] = positions[member, k]
        losses[member] = min(-log_posterior(problem, point), _WORST)
    return losses


def _has_settled(intermediate_result: Any) -> bool:
    """A few members may stay on a plateau for long. SciPy goes by the argument's name."""
    losses = intermediate_result.population_energies
    return bool(np.quantile(losses, _MOST) - losses.min() < _SETTLED)


def evolve(problem: Problem, starts: np.ndarray) -> tuple[np.ndarray, float, bool, int, int]:
    """The best position, its objective, whether the search settled, how many members came within
    one unit of it, and how many there were. The problem is left as it ran there.

    The starts join the first population, and seed the search.
    """
    from scipy.optimize import differential_evolution

    rng, n_free = np.random.default_rng(zlib.crc32(starts.tobytes())), starts.shape[1]
    position, settled, losses = np.zeros(0), True, np.zeros(1)
    if n_free:
        further = rng.random((max(MEMBERS_A_PARAMETER * n_free - len(starts), 0), n_free))
        result = differential_evolution(
            lambda columns: _losses(problem, np.ascontiguousarray(columns.T)),
            [(0, 1)] * n_free,
            strategy="currenttobest1bin",
            maxiter=_GENERATIONS,
            tol=0,
            callback=_has_settled,
            mutation=_MUTATION,
            recombination=0.9,
            init=np.vstack([starts, further]),
            seed=rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        position, settled, losses = result.x, _has_settled(result), result.population_energies
    loss = _losses(problem, np.ascontiguousarray(position[None]))[0]
    n_near = int(np.count_nonzero(losses <= losses.min() + 1))
    return position, -loss if loss < _WORST else -np.inf, settled, n_near, len(losses)
