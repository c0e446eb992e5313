"""Priors in a form that compiles.

Each is a row of numbers for the log density
    a ln(x - low) + b ln(high - x) + c x - ½ precision (link(x) - mean)²,
which covers the usual families. The link is x, ln(x - low), or ln((x - low) / (high - x)).
"""

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurorl.schema.messages import require_known

LOW, HIGH, A, B, C, MEAN, PRECISION, LINK = range(8)
IDENTITY, LOG, LOGIT = range(3)

_FAMILIES: dict[str, Any] = {
    "uniform": lambda loc=0, scale=1: {},
    "norm": lambda loc=0, scale=1: {MEAN: loc, PRECISION: scale**-2},
    "halfnorm": lambda loc=0, scale=1: {MEAN: loc, PRECISION: scale**-2},
    "truncnorm": lambda a, b, loc=0, scale=1: {MEAN: loc, PRECISION: scale**-2},
    "expon": lambda loc=0, scale=1: {C: -1 / scale},
    "gamma": lambda a, loc=0, scale=1: {A: a - 1, C: -1 / scale},
    "beta": lambda a, b, loc=0, scale=1: {A: a - 1, B: b - 1},
    "lognorm": lambda s, loc=0, scale=1: {
        A: -1,
        MEAN: math.log(scale),
        PRECISION: s**-2,
        LINK: LOG,
    },
}


def prior_table(priors: Mapping[str, Any], free: Sequence[str]) -> np.ndarray:
    """A row for each free parameter, from frozen `scipy.stats` distributions. The rest are flat."""
    table = np.zeros((len(free), 8))
    table[:, [LOW, HIGH]] = -np.inf, np.inf
    for name, prior in priors.items():
        row = table[free.index(require_known("free parameter", name, free))]
        if not hasattr(prior, "dist") or inspect.isclass(prior):
            raise ValueError(
                f"The prior of {name} must be like scipy.stats.beta(2, 2); got {prior}."
            )
        family = _FAMILIES[require_known("family of priors", prior.dist.name, _FAMILIES)]
        row[[LOW, HIGH]] = prior.support()
        for column, number in family(*prior.args, **prior.kwds).items():
            row[column] = number
        if np.isnan(row).any() or (row[LINK] == IDENTITY and min(row[A], row[B]) < 0):
            raise ValueError(f"The prior of {name} has no finite peak, so no fit is most probable.")
    return table


def log_prior(priors: np.ndarray, k: int, x: float) -> tuple[float, float, float]:
    """The log density of parameter k, less a constant; its slope; and its downward curvature."""
    row = priors[k]
    above, below = x - row[LOW], row[HIGH] - x
    density, slope, curvature = row[C] * x, row[C], 0.0
    for power, gap, side in ((row[A], above, 1.0), (row[B], below, -1.0)):
        if power != 0:
            density += power * math.log(gap)
            slope += side * power / gap
            curvature += max(power, 0.0) / (gap * gap)
    z, stretch = linked(row, x)
    pull = row[PRECISION] * (z - row[MEAN])
    density -= 0.5 * pull * (z - row[MEAN])
    return density, slope - pull * stretch, curvature + row[PRECISION] * stretch * stretch


def linked(row: np.ndarray, x: float) -> tuple[float, float]:
    """The link of a prior's row at x, and its slope."""
    above, below = x - row[LOW], row[HIGH] - x
    if row[LINK] == LOG:
        return math.log(above), 1 / above
    if row[LINK] == LOGIT:
        return math.log(above / below), 1 / above + 1 / below
    return x, 1.0
