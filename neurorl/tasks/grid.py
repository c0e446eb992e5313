from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from neurorl.engine import END
from neurorl.tasks.slippery import STAY, Slippery

MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1), STAY: (0, 0)}
FALL = -100.0


class Grid(Slippery):
    """The base of walks on a map: S start, G goal, # wall, C cliff, and . for open ground.

    Each step costs 1. A fall costs 100 and leads back to the start. States count along the rows.
    """

    def __init__(
        self,
        layout: Sequence[str],
        slips: Mapping[str, Sequence[str]],
        slip: ArrayLike,
        max_steps: Any,
    ) -> None:
        self.layout = layout = layout.split() if isinstance(layout, str) else list(layout)
        cells = "".join(map(str, layout))
        if len({len(str(row)) for row in layout}) != 1 or set(cells) - set("SG#C."):
            raise ValueError("layout must be rows of equal length, made of S, G, #, C and dots.")
        if cells.count("S") != 1 or "G" not in cells:
            raise ValueError("layout needs one start, S, and at least one goal, G.")
        height, width, start = len(layout), len(layout[0]), cells.index("S")

        def move(state: int, way: str) -> tuple[int, float]:
            if cells[state] in "G#":
                return END, 0.0
            row, column = state // width + MOVES[way][0], state % width + MOVES[way][1]
            is_open = 0 <= row < height and 0 <= column < width and layout[row][column] != "#"
            there = row * width + column if is_open else state
            if cells[there] == "C":
                return start, FALL
            return END if cells[there] == "G" else there, -1.0

        limit = 20 * len(cells) if max_steps is None else max_steps
        super().__init__(len(cells), start, move, slips, slip, limit)
