from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from neurorl.tasks.episodic import check_size
from neurorl.tasks.outcomes import Outcomes
from neurorl.tasks.schedules import as_probabilities
from neurorl.tasks.tabular import Tabular

STAY = "stay"


class Slippery(Tabular):
    """The base of walks in which, with probability `slip`, a step goes another way than chosen.

    `move(state, way)` gives the next state and the reward. `slips[action]` lists the other ways,
    which are equally likely.
    """

    def __init__(
        self,
        n_states: int,
        start: int,
        move: Callable[[int, str], tuple[int, float]],
        slips: Mapping[str, Sequence[str]],
        slip: ArrayLike,
        max_steps: int,
    ) -> None:
        check_size(n_states)
        bounds = as_probabilities("slip", slip)
        if bounds.shape not in [(), (2,)]:
            raise ValueError(f"slip must be a probability, or [low, high]; got {slip!r}.")
        ways = [[action, *(others if bounds.any() else ())] for action, others in slips.items()]
        outcomes = Outcomes.of(
            [[(0.0, *move(state, way)) for way in row] for row in ways] for state in range(n_states)
        )
        low, high = np.zeros((2, *outcomes.chance.shape))
        for chance, p in (low, bounds.min()), (high, bounds.max()):
            chance[..., 0], chance[..., 1:] = 1 - p, p / max(chance.shape[2] - 1, 1)
        first = 1.0 * (np.arange(n_states) == start)
        super().__init__(outcomes._replace(chance=low), first, list(slips), max_steps, high)
