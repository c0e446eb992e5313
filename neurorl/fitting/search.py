"""Climbs from several starts: few where the optimum is sharp and alone, many where it is not."""

import math

import numpy as np

from neurorl.engine.compiler import compiled
from neurorl.fitting.climb import climb, copy_point
from neurorl.fitting.objective import Point, Problem, evaluate, new_point
from neurorl.fitting.space import BLOCK, DEFAULT, to_cube

_SAME = 1e-4  # optima this close in height count as one
_SHARP = 0.1  # a standard error in the unit cube, up to which one block of starts is enough
IDLE = 1e-12  # a parameter with less information than this has no influence
_INSIDE = 1e-3
_HOPELESS = 30.0  # a lower optimum than this is a dead end, not a sign of rivals


def most_starts(n_free: int) -> int:
    return BLOCK * (3 + 2 * n_free) if n_free else 1


def _errors_within(best: Point, error: float) -> bool:
    """Is the information, less that of such a standard error, still positive definite?"""
    left, n = best.information.copy(), len(best.place)
    for k in range(n):
        left[k, k] -= error**-2
    for pivot in range(n):
        if not left[pivot, pivot] > 0:
            return False
        for k in range(pivot + 1, n):
            for j in range(pivot + 1, n):
                left[k, j] -= left[k, pivot] * left[pivot, j] / left[pivot, pivot]
    return True


@compiled("the optimiser")
def search(
    problem: Problem, starts: np.ndarray, use_all: bool
) -> tuple[np.ndarray, np.ndarray, float, bool, int, int]:
    """The best place, its information and height, whether it converged, and of how many starts how
    many reached it. The agent is left as it ran there."""
    n_free = starts.shape[1]
    at, best, other = new_point(n_free), new_point(n_free), new_point(n_free)
    other_height = -math.inf  # of the last optimum found that is not the best
    top, converged, n_reached, n_started, rivals = -math.inf, False, 0, 0, False
    while n_started < len(starts):
        for k in range(n_free):
            at.place[k] = starts[n_started, k]
        height, settled = climb(problem, at, (best, other), (top, other_height))
        n_started += 1
        if abs(height - top) < _SAME:
            n_reached += 1
        else:
            rivals |= abs(height - top) < _HOPELESS
            n_reached = 1 if height > top else n_reached
            if settled:
                copy_point(best if height > top else at, other)
                other_height = min(height, top)
        if height > top:
            copy_point(at, best)
            top, converged = height, settled
        if not use_all and n_started % BLOCK == 0 and not rivals:
            n_blocks = (
                1 if _errors_within(best, _SHARP) else 2 if _errors_within(best, 2 * _SHARP) else 4
            )
            if n_reached >= n_blocks * BLOCK - 1:
                break

    # On a bound, values can tie or other parameters lose their influence, and then the gradient
    # misleads. So climb again from just inside, with the idle parameters at either end.
    for idle_place in (0.0, 1.0):
        on_bound = any_idle = False
        for k in range(n_free):
            idle = best.information[k, k] < IDLE
            on_bound |= not idle and (best.place[k] == 0 or best.place[k] == 1)
            at.place[k] = idle_place if idle else min(max(best.place[k], _INSIDE), 1 - _INSIDE)
            any_idle |= idle
        if on_bound and (any_idle or idle_place == 0):
            height, settled = climb(problem, at, (best, other), (-math.inf, -math.inf))
            if height > top + 1e-7:
                copy_point(at, best)
                top, converged = height, settled

    # A parameter without any influence takes its default, not the luck of a start.
    for k in range(n_free):
        if best.information[k, k] < IDLE:
            copy_point(best, at)
            at.place[k] = to_cube(problem.bounds, k, problem.bounds[k, DEFAULT])
            if evaluate(problem, at) >= top - 1e-9:
                best.place[k] = at.place[k]
    top = evaluate(problem, best)
    return best.place, best.information, top, converged, n_reached, n_started
