"""Parameters, and the ones that every rule may use without declaring them."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Parameter:
    """A number that can be fitted.

    default: its value when not given, or the name of the parameter that it then equals.
    low, high: where a fit searches.
    free: whether it is fitted unless `fixed`; otherwise it is held unless named in `free`.
    unit: the power of the reward's unit that it carries. The bounds are for rewards of size 1.
    knee: a fit searches evenly within `knee` of `low` and geometrically beyond; None is even.
    limits: the values that are valid at all, where these reach beyond the bounds.
    """

    default: float | str
    low: float = 0.0
    high: float = 1.0
    free: bool = True
    unit: int = 0
    knee: float | None = None
    limits: tuple[float, float] | None = None

    @property
    def valid(self) -> tuple[float, float]:
        if self.limits is None and self.unit:
            return (0.0 if self.low >= 0 else -inf), inf
        return self.limits or (self.low, self.high)


COMMON = {
    "alpha": Parameter(0.1, knee=0.003),
    "beta": Parameter(3.0, high=100.0, unit=-1, knee=0.3),
    "gamma": Parameter(1.0, free=False),
    "lam": Parameter(0.0, free=False),
    "q0": Parameter(0.0, -3.0, 3.0, free=False, unit=1),
    "alpha_neg": Parameter("alpha", free=False, knee=0.003),
    "forget": Parameter(0.0, free=False, knee=0.01),
    "stickiness": Parameter(0.0, -10.0, 10.0, free=False, limits=(-inf, inf)),
    "bias": Parameter(0.0, -10.0, 10.0, free=False, limits=(-inf, inf)),
    "epsilon": Parameter(0.0, free=False, knee=0.02),
}
OF_THE_POLICY = {"stickiness", "bias", "epsilon"}
