from numpy.typing import ArrayLike

from neurorl._checks import require_count
from neurorl.engine import END
from neurorl.tasks.slippery import STAY, Slippery


class Chain(Slippery):
    """Walk from the first of `size` states to the last (Jordan et al. 2020).

    Each step costs 1, but the one that arrives is free.

    slip: the chance of staying put or going the other way, half each. With [low, high], each
        session draws its own.
    max_steps: by default 20 x size.
    """

    name = "chain"

    def __init__(self, size: int = 10, slip: ArrayLike = 0.0, max_steps: int | None = None) -> None:
        goal = require_count("size", size, least=2) - 1

        def move(state: int, way: str) -> tuple[int, float]:
            there = max(state + {"left": -1, STAY: 0, "right": 1}[way], 0)
            return (END, 0.0) if goal in (state, there) else (there, -1.0)

        slips = {"left": [STAY, "right"], "right": [STAY, "left"]}
        super().__init__(size, 0, move, slips, slip, 20 * size if max_steps is None else max_steps)
