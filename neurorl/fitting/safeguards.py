"""What makes a comparison of models fair: the same habits for all, and weak priors.

Without equal habits, the learner that happens to have a spare parameter wins. Without priors, a fit
to a few trials can be certain and wrong, and one such fold then decides the study.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from scipy import stats

from neurorl.engine import Learner, Parameter
from neurorl.engine.parameters import HABITS
from neurorl.engine.tape import Tape
from neurorl.fitting.parameter_map import (
    STARTS_IN_BLOCK,
    Distribution,
    ParameterMap,
    reward_sizes,
    to_cube,
)

_RATES = {
    "alpha": (1.5, 2.0),
    "alpha_neg": (1.5, 2.0),
    "forget": (1.0, 3.0),
    "decay": (1.0, 3.0),
    "choice_kernel_rate": (2.0, 4.0),
    "epsilon": (1.2, 15.0),
}
_SPREADS = {"bias": 0.5, "choice_kernel": 1.5}


def habits_of(learner: Learner, parameters: Mapping[str, Parameter]) -> list[str]:
    """The policy's habits, and forgetting unless the rule has a `decay` of its own for that."""
    if not learner.has_policy or learner.policy == "greedy":
        return []
    forgets = "forget" in parameters and "decay" not in parameters
    return [*HABITS, "forget"] if forgets else list(HABITS)


def reward_unit(tape: Tape) -> float:
    """The size of the differences in reward that choices have to resolve."""
    return reward_sizes(tape)[2]


def weak_prior(name: str, parameter: Parameter, unit: float) -> Distribution | None:
    """None for a parameter whose bounds are enough."""
    (low, high), size = parameter.valid, unit**parameter.unit
    if parameter.low > 0:  # searched on a log scale, over the values that its theory allows
        return None
    if name in _RATES and (low, high) == (0, 1):
        return _frozen("beta", *_RATES[name], 0.0, 1.0)
    if isinstance(parameter.default, str) or math.isfinite(high):
        return None
    if low == 0:
        return _frozen("gamma", 2.0, 0.0, max(parameter.default, 1.0) * size)
    return _frozen("norm", parameter.default * size, _SPREADS.get(name, 1.0) * size)


def starts_under(
    parameters: ParameterMap, priors: Mapping[str, Distribution], tape: Tape, seed: int
) -> np.ndarray:
    """Priors leave few optima, so start at their centre: once with a fast rate, and once a slow.

    Parameters without a prior add a block of starts that spreads over them.
    """
    bounds, names = parameters.bounds(tape), parameters.names
    centre = np.full(len(names), 0.5)
    for k, name in enumerate(names):
        if name in priors:
            centre[k] = np.clip(to_cube(bounds, k, _median(priors[name])), 0.01, 0.99)
    starts = [centre]
    if "alpha" in names:
        k = names.index("alpha")
        starts.append(centre.copy())
        starts[-1][k] = np.clip(to_cube(bounds, k, 0.03), 0.01, 0.99)
    if not (has_prior := np.isin(names, list(priors))).all():
        starts += list(np.where(has_prior, centre, parameters.starts(STARTS_IN_BLOCK, seed)))
    return np.array(starts)


@lru_cache(maxsize=256)
def _median(prior: Distribution) -> float:
    return float(prior.median())


@lru_cache(maxsize=256)
def _frozen(family: str, *arguments: float) -> Distribution:
    """SciPy takes a millisecond to make one."""
    return getattr(stats, family)(*arguments)
