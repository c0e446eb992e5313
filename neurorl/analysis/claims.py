"""Test a claim over animals; and where that fails or cannot be done, within every animal.

The evidence is an array for each animal, of blocks x variants. A block is a session, a part of one,
or a fold. Its entry has a mean of 0 if the claim is false, and the entries sum to a z-score or the
like. The variants are what was searched over, such as learning rates.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

POPULATION, THESE_ANIMALS = "population", "these animals"
_N_ROTATIONS = 1999
_ALONE = 0.05  # the level at which a claim holds in one animal
_BRIEF = 0.2  # of the median animal's observations


class Claim(NamedTuple):
    holds: bool
    p: float  # over animals; or if it holds in these animals alone, in the weakest of them
    scope: str
    n_alone: int  # animals in which it holds by itself


class Effect(NamedTuple):
    """With its 95% interval, and its size in each animal alone."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    each: tuple[float, ...] = ()


def judge(
    evidence: Sequence[np.ndarray], level: float, variant: int | None = None, searched: bool = False
) -> Claim:
    """Is the evidence above 0, at this variant or else at every one?

    If the variant was `searched` for, p is adjusted for all that might have been chosen.
    """

    def p_of(units: np.ndarray) -> float:
        p = one_sided(units)
        if variant is None:
            return float(p.max())
        return _adjusted(units, variant, p[variant]) if searched else float(p[variant])

    over_animals = p_of(np.array([blocks.sum(axis=0) for blocks in evidence]))
    alone = np.array([p_of(blocks) for blocks in evidence])
    n_alone = int(np.sum(alone < _ALONE))
    if over_animals < level:
        return Claim(True, over_animals, POPULATION, n_alone)
    # The animals are independent, so all of them pass by chance with probability `level` at most.
    if alone.max() < min(_ALONE, level ** (1 / len(alone))):
        return Claim(True, float(alone.max()), THESE_ANIMALS, n_alone)
    if len(alone) == 1:
        return Claim(False, float(alone[0]), THESE_ANIMALS, n_alone)
    return Claim(False, over_animals, POPULATION, n_alone)


def one_sided(units: np.ndarray) -> np.ndarray:
    """For each column, the t-test's p that its mean is above 0. One row gives no evidence."""
    if len(units) < 2:
        return np.ones(units.shape[1])
    return stdtr(len(units) - 1, -_t(_cosines(units, np.ones((1, len(units))))[0], len(units)))


def _cosines(units: np.ndarray, directions: np.ndarray) -> np.ndarray:
    columns = units / np.maximum(np.linalg.norm(units, axis=0), 1e-300)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) @ columns


def _t(cosine: np.ndarray, n: int) -> np.ndarray:
    return cosine * np.sqrt((n - 1) / np.maximum(1 - cosine**2, 1e-12))


def _adjusted(units: np.ndarray, variant: int, p: float) -> float:
    """The largest t over the variants, against its law under random rotations (Langsrud 2005).

    A t depends only on the cosine between a column and (1, ..., 1), and if the claim is false any
    other direction is as good.
    """
    bonferroni = min(p * units.shape[1], 1.0)
    if len(units) < 2 or bonferroni < 1 / _N_ROTATIONS or p > 0.2:
        return bonferroni
    observed = _cosines(units, np.ones((1, len(units))))[0, variant]
    largest = _cosines(units, _directions(len(units))).max(axis=1)
    return float(np.clip((1 + np.sum(largest >= observed)) / (1 + _N_ROTATIONS), p, bonferroni))


@cache
def _directions(n: int) -> np.ndarray:
    """Always the same, so that a verdict depends on the data alone."""
    return np.random.default_rng(n).standard_normal((_N_ROTATIONS, n))


def ratio(top: Sequence[np.ndarray], bottom: Sequence[np.ndarray], scope: str) -> Effect:
    """Σ top / Σ bottom, from each animal's blocks. Its interval is over animals, or over blocks."""
    if scope == POPULATION:
        above, below = (np.array([blocks.sum() for blocks in x]) for x in (top, bottom))
    else:
        above, below = np.concatenate(top), np.concatenate(bottom)
    if not abs(below.sum()) > 0:
        return Effect()
    n, estimate = len(above), above.sum() / below.sum()
    each = tuple(a.sum() / b.sum() for a, b in zip(top, bottom, strict=True) if b.sum())
    if n < 2:
        return Effect(estimate, each=each)
    error = np.std(above - estimate * below, ddof=1) / abs(below.mean()) / np.sqrt(n)
    margin = stdtrit(n - 1, 0.975) * error
    return Effect(estimate, estimate - margin, estimate + margin, each)


def brief(n_observations: np.ndarray) -> np.ndarray:
    """Which animals have so few observations, beside the rest, that they would add only noise."""
    return n_observations < min(_BRIEF * np.median(n_observations), 200)


def odd(totals: np.ndarray, noise: float) -> np.ndarray:
    """Which animals lie far from all the others: a fifth at most, or one of four.

    `noise` is the SD that sampling alone gives, so that an animal is never odd by chance.
    """
    distance = np.abs(totals - np.median(totals))
    spread = max(1.4826 * np.median(distance), noise, 0.15 * abs(np.median(totals)))
    # One that plainly shows what the rest do is only stronger or weaker, unless it dwarfs them.
    typical, toward = abs(np.median(totals)), totals * np.sign(np.median(totals))
    agrees = (typical > 2 * noise) & (toward > 2 * noise) & (toward < 4 * typical)
    far = (distance > 4 * spread) & ~agrees
    return far if len(totals) >= 4 and far.sum() <= max(len(totals) // 5, 1) else far & False
