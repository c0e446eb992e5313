"""One ascent within the unit cube: Fisher scoring in a trust region."""

import math

import numpy as np

from neurorl.fitting.objective import Point, Problem, evaluate, new_point

_TOLERANCE = 1e-8  # in log-likelihood that is still to be gained
_MAX_STEPS = 300
_NEAR, _NEAR_ERRORS = 0.04, 5.0  # to a known optimum: in the cube, and in its standard errors


def copy_point(source: Point, target: Point) -> None:
    for k in range(len(source.place)):
        target.place[k], target.gradient[k] = source.place[k], source.gradient[k]
        for j in range(len(source.place)):
            target.information[k, j] = source.information[k, j]


def _solve(
    at: Point, damping: float, pinned: np.ndarray, step: np.ndarray, work: np.ndarray
) -> None:
    """The damped Newton step, in which pinned coordinates keep the step that they have."""
    n = len(step)
    for k in range(n):
        for j in range(n):
            work[k, j] = 0.0 if pinned[k] else at.information[k, j]
        work[k, k] += 1.0 if pinned[k] else damping
        work[k, n] = step[k] if pinned[k] else at.gradient[k]
    for pivot in range(n):
        for k in range(n):
            if k != pivot:
                factor = work[k, pivot] / work[pivot, pivot]
                for j in range(pivot, n + 1):
                    work[k, j] -= factor * work[pivot, j]
    for k in range(n):
        step[k] = work[k, n] / work[k, k]


def _bounded_step(
    at: Point, damping: float, pinned: np.ndarray, step: np.ndarray, work: np.ndarray
) -> None:
    """Pin each coordinate at the bound that it would cross, the earliest crossing first."""
    for k in range(len(step)):
        pinned[k], step[k] = at.place[k] == (at.gradient[k] > 0), 0.0
    for _ in range(len(step) + 1):
        _solve(at, damping, pinned, step, work)
        first, earliest = -1, 1.0
        for k in range(len(step)):
            room = (step[k] > 0) - at.place[k]
            if not pinned[k] and abs(room) < earliest * abs(step[k]):
                first, earliest = k, abs(room / step[k])
        if first < 0:
            break
        pinned[first], step[first] = True, (step[first] > 0) - at.place[first]


def _quadratic(matrix: np.ndarray, vector: np.ndarray) -> float:
    total = 0.0
    for k in range(len(matrix)):
        for j in range(len(matrix)):
            total += vector[k] * matrix[k, j] * vector[j]
    return total


def _correct(old: Point, new: Point, step: np.ndarray, work: np.ndarray) -> None:
    """A BFGS update with the last step: on real data the information is not quite the curvature."""
    n, seen, expected = len(step), 0.0, _quadratic(new.information, step)
    for k in range(n):
        work[k, 0], work[k, 1] = old.gradient[k] - new.gradient[k], 0.0
        for j in range(n):
            work[k, 1] += new.information[k, j] * step[j]
        seen += work[k, 0] * step[k]
    if expected > 0:
        share = 1.0 if seen > 0.1 * expected else 0.9 * expected / (expected - seen)  # Powell 1978
        seen = share * seen + (1 - share) * expected
        for k in range(n):
            work[k, 0] = share * work[k, 0] + (1 - share) * work[k, 1]
        for k in range(n):
            for j in range(n):
                change = work[k, 0] * work[j, 0] / seen - work[k, 1] * work[j, 1] / expected
                new.information[k, j] += change


def _is_near(point: Point, optimum: Point, work: np.ndarray) -> bool:
    for k in range(len(point.place)):
        work[k] = point.place[k] - optimum.place[k]
        if abs(work[k]) >= _NEAR:
            return False
    return _quadratic(optimum.information, work) < _NEAR_ERRORS**2


def climb(
    problem: Problem, at: Point, known: tuple[Point, Point], heights: tuple[float, float]
) -> tuple[float, bool]:
    """Move `at` uphill, until it converges or is plainly on its way to a `known` optimum.

    Gives the height, which is that optimum's in the second case, and whether it converged.
    """
    n, radius = len(at.place), 0.25
    ahead, step, pinned, work = new_point(n), np.zeros(n), np.zeros(n), np.zeros((n, n + 1))
    height = evaluate(problem, at)
    for _ in range(_MAX_STEPS if height > -math.inf else 0):
        damping, length, gain = 1e-9, 0.0, 0.0
        for _ in range(60):
            _bounded_step(at, damping, pinned, step, work)
            length, gain, slope = 0.0, -0.5 * _quadratic(at.information, step), 0.0
            for k in range(n):
                length, slope = max(length, abs(step[k])), slope + at.gradient[k] * step[k]
            gain += slope
            if length <= radius and gain >= 0:
                break
            damping = max(3 * damping, 0.01 * abs(slope) / (length * length))
        if gain < _TOLERANCE:
            return height, True

        for k in range(n):
            moved = at.place[k] + step[k]
            ahead.place[k] = 0.0 if moved < 1e-12 else 1.0 if moved > 1 - 1e-12 else moved
        for k in range(len(known)):
            stays_below = height <= heights[k] and height + 0.8 * gain < heights[k] + 0.5
            if stays_below and _is_near(ahead, known[k], work[0]):
                return heights[k], False
        reached = evaluate(problem, ahead)
        if reached - height < 0.25 * gain:
            radius = 0.4 * length
        elif reached - height > 0.6 * gain:
            radius = min(max(radius, 2 * length), 0.5)
        if reached > height:
            if reached - height < 2:
                _correct(at, ahead, step, work)
            copy_point(ahead, at)
            height = reached
    return height, False
