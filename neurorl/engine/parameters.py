"""Parameters, and the ones that every rule may use without declaring them."""

from dataclasses import dataclass
from math import inf, isfinite


@dataclass(frozen=True)
class Parameter:
    """A number that can be fitted.

    Parameters
    ----------
    default : float or str
        Its value when not given, or the name of the parameter that it then equals.
    low, high : float
        Where a fit searches.
    free : bool
        Whether it is fitted unless `fixed`; otherwise it is held unless named in `free`.
    unit : int
        The power of the reward's unit that it carries. The bounds are for rewards of size 1.
    knee : float, optional
        A fit searches evenly within `knee` of `low` and geometrically beyond; None is even.
    limits : tuple, optional
        The values that are valid at all, where these reach beyond the bounds.

    Examples
    --------
    >>> nrl.Parameter(default=0.002, low=0, high=0.05).valid
    (0, 0.05)
    """

    default: float | str
    low: float = 0.0
    high: float = 1.0
    free: bool = True
    unit: int = 0
    knee: float | None = None
    limits: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not (isfinite(self.low) and isfinite(self.high) and self.low < self.high):
            raise ValueError(
                f"A Parameter needs finite bounds with low < high; got {self.low} and {self.high}. "
                "They say where a fit searches; `limits` may be infinite."
            )
        if self.knee is not None and not 0 < self.knee < inf:
            raise ValueError(f"A Parameter's knee must be above 0; got {self.knee}.")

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
    "choice_kernel": Parameter(0.0, -10.0, 10.0, free=False, limits=(-inf, inf)),
    "choice_kernel_rate": Parameter(0.3, free=False, knee=0.05),
    "epsilon": Parameter(0.0, free=False, knee=0.02),
}
# Those of the policy, which every rule that chooses has.
HABITS = ("bias", "stickiness", "choice_kernel", "choice_kernel_rate", "epsilon")
