import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurorl.engine import END, Response, Trial, Variables, uniform
from neurorl.engine._numba.compiler import unchecked
from neurorl.tasks.continuous import Continuous, clip, spans, start_at_rest, write_row

LEFT, GOAL, TOP_SPEED = -1.2, 0.5, 0.07


class MountainCar(Continuous):
    """Rock a weak car out of a valley, at a cost of 1 a step, as in Jordan et al. 2020.

    The observation is the position and the velocity.

    force: of the engine. With [low, high], each session draws its own.
    random_start: from -0.6 to -0.4, in place of -0.5.
    """

    name = "mountain_car"

    def __init__(
        self, force: ArrayLike = (0.0008, 0.0012), random_start: bool = False, max_steps: int = 5000
    ) -> None:
        bounds = [(LEFT, -TOP_SPEED), (GOAL, TOP_SPEED)]
        super().__init__(bounds, ["left", "none", "right"], max_steps)
        self.spans, self.random_start = spans(force=force), bool(random_start)

    def variables(self) -> dict[str, Any]:
        return {"spans": self.spans, "constants": np.zeros(1), "random_start": self.random_start}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        start_at_rest(t)
        t.observation[0] = -0.6 + 0.2 * uniform(t.rng) if t.random_start else -0.5
        return 0

    @staticmethod
    @unchecked
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        write_row(t, trial)
        x, v = t.observation[0], t.observation[1]
        v = clip(v + t.constants[0] * (action - 1) - 0.0025 * math.cos(3 * x), TOP_SPEED)
        x += v
        if x < LEFT:
            x, v = LEFT, 0.0
        t.observation[0], t.observation[1], trial.reward = x, v, -1.0
        return END if x >= GOAL else 0, -1.0, 0
