"""Fisher scoring in a trust region, within the unit cube.

It climbs from several starts: few where the optimum is sharp and alone, and many where it is not.

Far from the optimum, part of the data shows the way as well as all of it. So a fit to choices first
climbs on a stretch of the trials, and takes more once a step's gain could be that stretch's noise.
"""

import math
from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine._numba.compiler import compiled
from neurorl.fitting.evolution import evolve
from neurorl.fitting.likelihood import Likelihood, Point, Problem, log_posterior, share_of
from neurorl.fitting.parameter_map import DEFAULT, STARTS_IN_BLOCK, to_cube
from neurorl.observations.least_squares import eliminate

_TOLERANCE = 1e-8  # in log-likelihood that is still to be gained
_MAX_STEPS = 300
_NEAR, _NEAR_ERRORS = 0.04, 5.0  # to a known optimum: in the cube, and in its standard errors
_GROWTH = 4  # each stretch is so many times as long as the one before
_SHORTEST = 100  # steps in a stretch, for each free parameter
_NOISE = 6.0  # a step on a stretch must promise this much log-likelihood, and 1 for each parameter
# A short stretch cannot show slow learning. A start is slow if its first parameter, which is
# usually the learning rate, lies this low in the cube.
_SLOW, _SHORTEST_IF_SLOW = 0.26, 8000
_PROBE = 64  # steps on which to see whether the choices depend on the cues' steps
_AT, _AHEAD, _BEST, _OTHER = range(4)  # the points of a search


class Estimate(NamedTuple):
    """One subject's optimum. `position` and `information` are in the unit cube."""

    values: np.ndarray
    loglik: float  # of the choices
    position: np.ndarray
    information: np.ndarray
    jacobian: np.ndarray  # the derivative of each value in its coordinate
    objective: float
    converged: bool
    blocked: bool  # the likelihood is not finite just beyond it
    n_reached: int  # starts that led here
    n_started: int


def maximise(
    likelihood: Likelihood, subject: Subject, starts: np.ndarray | None = None
) -> Estimate:
    """Fit one subject, by default from the spec's starts."""
    starts = likelihood.spec.starts if starts is None else starts
    return search(likelihood, likelihood.load(subject), starts)


def search(likelihood: Likelihood, problem: Problem, starts: np.ndarray) -> Estimate:
    """The best optimum of the problem that is in place. `problem.values` is left there."""
    spec = likelihood.spec
    with likelihood.agent.explaining_errors():
        if spec.model.learner.smooth:
            n = starts.shape[1]
            points, work = np.zeros((4, 3 + n, n)), np.zeros((n + 2, n + 1))
            outcome = _search(problem, starts, spec.use_all_starts, points, work)
            position, _, information, jacobian = _point(points, _BEST)
            optimum = position, information, jacobian, *outcome
        else:
            position, objective, settled, *counts = evolve(problem, starts)
            no_curvature = np.zeros((len(position), len(position))), np.zeros(len(position))
            optimum = position, *no_curvature, objective, settled, False, counts[0], counts[1]
    return Estimate(problem.values.copy(), likelihood.agent.loglik[0], *optimum)


def _point(points: np.ndarray, k: int) -> Point:
    return Point(points[k, 0], points[k, 1], points[k, 3:], points[k, 2])


def _copy_point(source: Point, target: Point) -> None:
    for k in range(len(source.position)):
        target.position[k], target.gradient[k] = source.position[k], source.gradient[k]
        for j in range(len(source.position)):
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
        eliminate(work, pivot)
    for k in range(n):
        step[k] = work[k, n] / work[k, k]


def _bounded_step(
    at: Point, damping: float, pinned: np.ndarray, step: np.ndarray, work: np.ndarray
) -> None:
    """Pin each coordinate at the bound that it would cross, the earliest crossing first."""
    for k in range(len(step)):
        pinned[k], step[k] = at.position[k] == (at.gradient[k] > 0), 0.0
    for _ in range(len(step) + 1):
        _solve(at, damping, pinned, step, work)
        first, earliest = -1, 1.0
        for k in range(len(step)):
            room = (step[k] > 0) - at.position[k]
            if not pinned[k] and abs(room) < earliest * abs(step[k]):
                first, earliest = k, abs(room / step[k])
        if first < 0:
            break
        pinned[first], step[first] = True, (step[first] > 0) - at.position[first]


def _quadratic(matrix: np.ndarray, vector: np.ndarray) -> float:
    total = 0.0
    for k in range(len(matrix)):
        for j in range(len(matrix)):
            total += vector[k] * matrix[k, j] * vector[j]
    return total


def _bfgs_update(old: Point, new: Point, step: np.ndarray, work: np.ndarray) -> None:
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
    for k in range(len(point.position)):
        work[k] = point.position[k] - optimum.position[k]
        if abs(work[k]) >= _NEAR:
            return False
    return _quadratic(optimum.information, work) < _NEAR_ERRORS**2


def _climb(
    problem: Problem, points: np.ndarray, known: tuple[float, float], scratch: np.ndarray
) -> tuple[float, bool]:
    """Move the point `_AT` uphill, until it converges or is plainly on its way to a known optimum.

    `known` has the objectives at `_BEST` and `_OTHER`. Gives its own, and whether it converged.
    """
    at, ahead, share = _point(points, _AT), _point(points, _AHEAD), share_of(problem)
    n, radius = len(at.position), 0.25
    step, pinned, work = scratch[0, :n], scratch[1, :n], scratch[2:]
    tolerance = _TOLERANCE if share == 1 else (_NOISE + n) / share
    objective = log_posterior(problem, at)
    for _ in range(_MAX_STEPS if objective > -math.inf else 0):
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
        if gain < tolerance:
            return objective, True

        for k in range(n):
            moved = at.position[k] + step[k]
            if moved < 1e-12:
                moved = 0.0
            elif moved > 1 - 1e-12:
                moved = 1.0
            ahead.position[k] = moved
        for k in range(len(known)):
            stays_below = objective <= known[k] and objective + 0.8 * gain < known[k] + 0.5
            if stays_below and _is_near(ahead, _point(points, _BEST + k), work[0]):
                return known[k], False
        reached = log_posterior(problem, ahead)
        if reached - objective < 0.25 * gain:
            radius = 0.4 * length
        elif reached - objective > 0.6 * gain:
            radius = min(max(radius, 2 * length), 0.5)
        if reached > objective:
            if reached - objective < 2:
                _bfgs_update(at, ahead, step, work)
            _copy_point(ahead, at)
            objective = reached
    return objective, False


def _climb_by_stretches(
    problem: Problem,
    points: np.ndarray,
    known: tuple[float, float],
    scratch: np.ndarray,
    shortest: int,
    quarter: int,
) -> tuple[float, bool]:
    """`_climb` on ever more of the steps. Starts differ in the quarter that they see first.

    Only all the steps can say which optimum a climb is bound for.
    """
    n_steps = length = problem.n_steps
    while length // _GROWTH >= shortest:
        length //= _GROWTH
    while 2 * length < n_steps:
        first = min(quarter * n_steps // 4, n_steps - length)
        problem.stretch[0], problem.stretch[1] = first, first + length
        _climb(problem, points, (-math.inf, -math.inf), scratch)
        length *= _GROWTH
    problem.stretch[0], problem.stretch[1] = 0, n_steps
    return _climb(problem, points, known, scratch)


_SAME = 1e-4  # optima this close in their objective count as one
_SHARP = 0.1  # a standard error in the unit cube, up to which one block of starts is enough
IDLE = 1e-12  # a parameter with less information than this has no influence
_INSIDE = 1e-3
_HOPELESS = 30.0  # a lower optimum than this is a dead end, not a sign of rivals


def most_starts(n_free: int) -> int:
    return STARTS_IN_BLOCK * (3 + 2 * n_free) if n_free else 1


def _errors_within(best: Point, error: float, work: np.ndarray) -> bool:
    """Is the information, less that of such a standard error, still positive definite?"""
    left, n = work[2:], len(best.position)
    for k in range(n):
        for j in range(n):
            left[k, j] = best.information[k, j]
        left[k, k] -= 1 / (error * error)
    for pivot in range(n):
        if not left[pivot, pivot] > 0:
            return False
        eliminate(left, pivot)
    return True


@compiled("the optimiser", allocates=False)
def _search(
    problem: Problem, starts: np.ndarray, use_all: bool, points: np.ndarray, work: np.ndarray
) -> tuple[float, bool, bool, int, int]:
    """Leaves the optimum at `_BEST`, and gives the fields of an `Estimate` from `objective` on.

    The agent is left as it ran there, through every step.
    """
    at, best = _point(points, _AT), _point(points, _BEST)
    problem.skips_cues[0] = problem.of_choices_alone and _ignores_cues(problem, starts[0], at)
    while True:
        highest, converged, n_reached, n_started = _explore(problem, starts, use_all, points, work)
        blocked = problem.n_undefined[0] > 0 and _borders_on_undefined(problem, best, at)
        skipped, problem.skips_cues[0] = problem.skips_cues[0], False
        _copy_point(best, at)
        objective = log_posterior(problem, best)
        # A weight on what the cues teach is idle without them. It rests at 0, where they leave the
        # objective as it was, so only the gradient shows that they matter.
        gap = abs(objective - highest)
        for k in range(len(best.position)):
            gap += abs(best.gradient[k] - at.gradient[k])
        if not skipped or gap < _TOLERANCE:
            return objective, converged, blocked, n_reached, n_started


def _ignores_cues(problem: Problem, start: np.ndarray, at: Point) -> bool:
    """Are the first choices as likely without the steps that come before each? Most rules' are."""
    for k in range(len(start)):
        at.position[k] = start[k]
    problem.stretch[1] = min(_PROBE, problem.n_steps)
    with_cues = log_posterior(problem, at)
    problem.skips_cues[0] = True
    without = log_posterior(problem, at)
    problem.stretch[1] = problem.n_steps
    return without == with_cues


def _explore(
    problem: Problem, starts: np.ndarray, use_all: bool, points: np.ndarray, work: np.ndarray
) -> tuple[float, bool, int, int]:
    """The highest objective, whether its climb converged, and the starts that led there and ran."""
    n_free = starts.shape[1]
    at, best, other = _point(points, _AT), _point(points, _BEST), _point(points, _OTHER)
    other_objective = -math.inf  # of the last optimum found that is not the best
    highest, converged, n_reached, n_started, rivals = -math.inf, False, 0, 0, False
    while n_started < len(starts):
        for k in range(n_free):
            at.position[k] = starts[n_started, k]
        # A stretch can blur two optima into one, so it serves only while one is sharp and alone.
        is_plain = n_started == 0 or (not rivals and _errors_within(best, _SHARP, work))
        shortest = problem.n_steps + 1
        if problem.of_choices_alone and is_plain and not use_all and len(starts) > 1:
            shortest = _SHORTEST * max(n_free, 1)
            if n_free and at.position[0] < _SLOW:
                shortest = max(shortest, _SHORTEST_IF_SLOW)
        objective, has_converged = _climb_by_stretches(
            problem, points, (highest, other_objective), work, shortest, n_started % 4
        )
        n_started += 1
        if abs(objective - highest) < _SAME:
            n_reached += 1
        else:
            rivals |= abs(objective - highest) < _HOPELESS
            n_reached = 1 if objective > highest else n_reached
            if has_converged:
                _copy_point(best if objective > highest else at, other)
                other_objective = min(objective, highest)
        if objective > highest:
            _copy_point(at, best)
            highest, converged = objective, has_converged
        if not use_all and n_started % STARTS_IN_BLOCK == 0 and not rivals:
            n_blocks = 4
            if _errors_within(best, _SHARP, work):
                n_blocks = 1
            elif _errors_within(best, 2 * _SHARP, work):
                n_blocks = 2
            if n_reached >= n_blocks * STARTS_IN_BLOCK - 1:
                break

    # On a bound, values can tie or other parameters lose their influence, and then the gradient
    # misleads. So climb again from just inside, with the idle parameters at either end.
    for idle_position in (0.0, 1.0):
        on_bound = any_idle = False
        for k in range(n_free):
            idle = best.information[k, k] < IDLE
            on_bound |= not idle and (best.position[k] == 0 or best.position[k] == 1)
            at.position[k] = (
                idle_position if idle else min(max(best.position[k], _INSIDE), 1 - _INSIDE)
            )
            any_idle |= idle
        if on_bound and (any_idle or idle_position == 0):
            objective, has_converged = _climb(problem, points, (-math.inf, -math.inf), work)
            if objective > highest + 1e-7:
                _copy_point(at, best)
                highest, converged = objective, has_converged

    # A parameter without any influence takes its default, not the luck of a start.
    for k in range(n_free):
        if best.information[k, k] < IDLE:
            _copy_point(best, at)
            at.position[k] = to_cube(problem.bounds, k, problem.bounds[k, DEFAULT])
            if log_posterior(problem, at) >= highest - 1e-9:
                best.position[k] = at.position[k]
    return highest, converged, n_reached, n_started


def _borders_on_undefined(problem: Problem, best: Point, probe: Point) -> bool:
    """Is the likelihood not finite just beside the optimum? Then that may be what stopped it."""
    for k in range(len(best.position)):
        for offset in (-_INSIDE, _INSIDE):
            _copy_point(best, probe)
            probe.position[k] += offset
            if 0 < probe.position[k] < 1 and log_posterior(problem, probe) == -math.inf:
                return True
    return False
