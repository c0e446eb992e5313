from collections.abc import Sequence

from numpy.typing import ArrayLike

from neurorl._checks import require_count
from neurorl.tasks.episodic import check_size
from neurorl.tasks.grid import Grid
from neurorl.tasks.slippery import STAY

CYCLE = ["up", "down", "left", "right"]
SLIPS = {way: [STAY, STAY, CYCLE[k - 1], CYCLE[k - 3]] for k, way in enumerate(CYCLE)}


class Gridworld(Grid):
    """Walk from one corner of a square to the opposite one (Jordan et al. 2020).

    size: the side of the square, 5 by default.
    layout: a map in place of the square, such as ["S.#", "..G"]; see `Grid`.
    slip: the chance of staying put (half of it) or of taking the action before or after the chosen
        one in the cycle up, down, left, right. With [low, high], each session draws its own.
    max_steps: by default 20 for each cell.
    """

    name = "gridworld"

    def __init__(
        self,
        size: int | None = None,
        layout: Sequence[str] | None = None,
        slip: ArrayLike = 0.0,
        max_steps: int | None = None,
    ) -> None:
        if layout is None:
            n = require_count("size", 5 if size is None else size, least=2)
            check_size(n * n)
            layout = ["S".ljust(n, "."), *["." * n] * (n - 2), "G".rjust(n, ".")]
        elif size is not None:
            raise ValueError("size and layout cannot both be given.")
        super().__init__(layout, SLIPS, slip, max_steps)
