from numpy.typing import ArrayLike

from neurorl.tasks.grid import Grid

LAYOUT = [
    "............",
    "............",
    "............",
    "SCCCCCCCCCCG",
]
SLIPS = {
    "up": ["left", "right"],
    "down": ["left", "right"],
    "left": ["up", "down"],
    "right": ["up", "down"],
}


class Cliff(Grid):
    """Cliff walking (Sutton & Barto 2018, example 6.6). The shortest path earns -13.

    slip: the chance of going sideways. With [low, high], each session draws its own.
    """

    name = "cliff"

    def __init__(self, slip: ArrayLike = 0.0, max_steps: int = 1000) -> None:
        super().__init__(LAYOUT, SLIPS, slip, max_steps)
