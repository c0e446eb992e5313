"""From the numbers that a method moves to a model's parameters: links, bounds, priors and units.

A group's distribution is normal on the scale of each parameter's link.

The optimiser moves in a unit cube. There a parameter with a knee has a log link whose origin lies
one knee below its lower bound. That straightens the ridge along which a slow learner with a large
`beta` mimics a faster one, and still lets a fit reach the bound itself.

A prior is a row of numbers for the log density

    a ln(x - low) + b ln(high - x) + c x - ½ precision (link(x) - mean)²,

which compiles, and covers the usual families.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from neurorl._checks import Seed, require_known
from neurorl.engine import Parameter
from neurorl.engine._numba.compiler import compiled
from neurorl.engine.links import IDENTITY, LINK_NAMES, LOG, LOGIT, inverse_link, link, link_for
from neurorl.engine.tape import ENDS, Tape

Distribution = Any  # a frozen distribution of scipy.stats

LOW, HIGH, KNEE, DEFAULT = range(4)  # the columns of a table of bounds
A, B, C, MEAN, PRECISION, LINK = range(2, 8)  # those of a table of priors, after LOW and HIGH
STARTS_IN_BLOCK = 4  # every block of starts spreads over the range of every parameter


def reward_sizes(tape: Tape) -> tuple[float, float, float]:
    """The largest reward's size, the mean size of those that are not 0, and the finest difference
    that choices must resolve. Each is 1 if there is no reward.

    The last is that mean; or where trials end with rewards like 100 and 101, their range.
    """
    largest, typical, spread = _scan_rewards(tape.reward, tape.flags)
    return largest, typical, spread if 0 < spread < typical else typical


@compiled("the sizes of the rewards", allocates=False)
def _scan_rewards(reward: np.ndarray, flags: np.ndarray) -> tuple[float, float, float]:
    largest, total, count, low, high = 0.0, 0.0, 0, math.inf, -math.inf
    for i in range(len(reward)):
        largest, total = max(largest, abs(reward[i])), total + abs(reward[i])
        count += reward[i] != 0
        if flags[i] & ENDS:
            low, high = min(low, reward[i]), max(high, reward[i])
    return (largest, total / count, high - low) if count else (1.0, 1.0, 0.0)


class ParameterMap:
    """The free parameters of a fit, in the order of its gradient.

    With `positive_rates` a rate stays just above 0. A signal needs that: as a rate nears 0 the
    regression scales its regressor up, until only rounding is left.
    """

    def __init__(
        self,
        declared: Mapping[str, Parameter],
        defaults: Sequence[float],
        priors: Mapping[str, Distribution],
        positive_rates: bool = False,
    ) -> None:
        self.names, self.declared = list(declared), dict(declared)
        self.priors = prior_table(priors, self.names)
        rows = [(p.low, p.high, p.knee or 0.0) for p in declared.values()]
        self._bounds = np.column_stack([np.reshape(rows, (-1, 3)), defaults])
        self._units = np.array([p.unit for p in declared.values()], float)
        self.links = np.reshape(
            [(link_for(*p.valid), *p.valid) for p in declared.values()], (-1, 3)
        )
        self._has_priors = bool(priors)
        if positive_rates:
            bounds = self._bounds
            is_rate = (bounds[:, LOW] == 0) & (bounds[:, DEFAULT] > 0) & (self._units == 0)
            bounds[is_rate, LOW] = 1e-3 * bounds[is_rate, KNEE]

    @property
    def scales(self) -> list[str]:
        """The name of each parameter's link."""
        return [LINK_NAMES[int(kind)] for kind in self.links[:, 0]]

    def bounds(self, tape: Tape) -> np.ndarray:
        """Parameters x (LOW, HIGH, KNEE, DEFAULT), scaled so that the unit of reward is moot."""
        largest, typical, finest = reward_sizes(tape)
        # Values must reach the largest reward, and preferences must resolve the usual one,
        unit = np.where(self._units > 0, largest, typical) ** self._units
        bounds = self._bounds * unit[:, None]
        # or where rewards are like 100 and 101, the difference between them.
        if finest < typical:
            bounds[self._units < 0, HIGH] *= typical / finest
        if self._has_priors:
            bounds[:, LOW] = np.maximum(bounds[:, LOW], self.priors[:, LOW])
            bounds[:, HIGH] = np.minimum(bounds[:, HIGH], self.priors[:, HIGH])
            if (bounds[:, LOW] >= bounds[:, HIGH]).any():
                raise ValueError("A prior gives no weight to any value within its bounds.")
        return bounds

    def starts(self, n_starts: int, rng: Seed) -> np.ndarray:
        """Latin hypercubes in the unit cube. A parameter of either sign starts near its middle."""
        rng, n_free = np.random.default_rng(rng), len(self.names)
        n_blocks = math.ceil(n_starts / STARTS_IN_BLOCK)
        shape = (n_blocks, STARTS_IN_BLOCK, n_free)
        points = (rng.random(shape).argsort(axis=1) + rng.random(shape)) / STARTS_IN_BLOCK
        reach = np.where(self._bounds[:, LOW] < 0, 0.3, 0.96)
        return 0.5 + reach * (points.reshape(n_blocks * STARTS_IN_BLOCK, n_free)[:n_starts] - 0.5)

    def linked(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Subjects x parameters on the links' scales, and the links' derivatives."""
        links: list[tuple[float, float, float]] = self.links.tolist()
        pairs = np.array(
            [[link(*kind, x) for kind, x in zip(links, row, strict=True)] for row in values]
        )
        return pairs[..., 0], pairs[..., 1]

    def natural(self, linked: np.ndarray) -> np.ndarray:
        """Back from the links' scales. The last axis is the parameters'."""
        rows = np.ascontiguousarray(linked, float).reshape(-1, len(self.names))
        return _inverse_links(self.links, rows).reshape(np.shape(linked))

    def typical(self, tapes: Sequence[Tape]) -> tuple[np.ndarray, np.ndarray]:
        """On each link's scale, a usual value and a usual spread, in the unit of these rewards."""
        bounds = np.median([self.bounds(tape) for tape in tapes], axis=0)
        centre, spread = np.zeros(len(bounds)), np.ones(len(bounds))
        for k, (kind, low, high) in enumerate(self.links):
            default = bounds[k, DEFAULT]
            if kind == IDENTITY:
                centre[k], spread[k] = default, (bounds[k, HIGH] - bounds[k, LOW]) / 10
            elif not low < default < high:  # such as a lapse rate, which is 0 unless fitted
                centre[k] = link(kind, low, high, from_cube(bounds, k, 0.5)[0])[0]
            elif kind != LOGIT:
                centre[k] = link(kind, low, high, default)[0]
        return centre, spread

    def normal_priors(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """A table of priors that are normal on the links' scales."""
        priors = np.zeros_like(self.priors)
        priors[:, [LINK, LOW, HIGH]] = self.links
        priors[:, MEAN], priors[:, PRECISION] = mean, sd**-2.0
        return priors


@compiled("the links")
def _inverse_links(links: np.ndarray, linked: np.ndarray) -> np.ndarray:
    values = np.empty(linked.shape)
    for i in range(len(linked)):
        for k in range(len(links)):
            values[i, k] = inverse_link(links[k, 0], links[k, 1], links[k, 2], linked[i, k])[0]
    return values


def _cube_axis(bounds: np.ndarray, k: int) -> tuple[int, float, float]:
    """An axis's link, the unit in which it counts from the lower bound, and its linked length."""
    width, knee = bounds[k, HIGH] - bounds[k, LOW], bounds[k, KNEE]
    if knee == 0:
        return IDENTITY, width, 1.0
    return LOG, knee, link(LOG, -1.0, math.inf, width / knee)[0]


def from_cube(bounds: np.ndarray, k: int, u: float) -> tuple[float, float]:
    """Parameter k at coordinate u, and its derivative in u."""
    kind, unit, length = _cube_axis(bounds, k)
    offset, slope = inverse_link(kind, -1.0, math.inf, u * length)
    x = bounds[k, HIGH] if u >= 1 else min(bounds[k, LOW] + unit * offset, bounds[k, HIGH])
    return x, slope * unit * length


def to_cube(bounds: np.ndarray, k: int, x: float) -> float:
    kind, unit, length = _cube_axis(bounds, k)
    offset = min(max(x, bounds[k, LOW]), bounds[k, HIGH]) - bounds[k, LOW]
    return link(kind, -1.0, math.inf, offset / unit)[0] / length


_FAMILIES: dict[str, Callable[..., dict[int, float]]] = {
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


def prior_table(priors: Mapping[str, Distribution], free: Sequence[str]) -> np.ndarray:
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
    z, jacobian = link(row[LINK], row[LOW], row[HIGH], x)
    pull = row[PRECISION] * (z - row[MEAN])
    density -= 0.5 * pull * (z - row[MEAN])
    return density, slope - pull * jacobian, curvature + row[PRECISION] * jacobian * jacobian
