import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurorl.engine import END, Response, Trial, Variables, uniform
from neurorl.tasks.continuous import (
    Continuous,
    clip,
    require_positive,
    spans,
    start_at_rest,
    write_row,
)

TICK, N_TICKS = 0.02, 10
TOP_SPEEDS = 4 * math.pi, 9 * math.pi
Motion = tuple[float, float, float, float]  # two angles and their velocities, or the rates of these


def _slope(t: Variables, s: Motion, torque: float) -> Motion:
    m1, m2, l1, l2, gravity = t.constants
    c1, c2, sin2, cos2 = l1 / 2, l2 / 2, math.sin(s[1]), math.cos(s[1])
    d1 = m1 * c1**2 + m2 * (l1**2 + c2**2 + 2 * l1 * c2 * cos2) + 2
    d2 = m2 * (c2**2 + l1 * c2 * cos2) + 1
    f2 = m2 * c2 * gravity * math.sin(s[0] + s[1])
    f1 = (m1 * c1 + m2 * l1) * gravity * math.sin(s[0]) + f2
    f1 -= m2 * l1 * c2 * s[3] * (s[3] + 2 * s[2]) * sin2
    second = torque + f1 * d2 / d1 - m2 * l1 * c2 * s[2] ** 2 * sin2 - f2
    second /= m2 * c2**2 + 1 - d2**2 / d1
    return s[2], s[3], -(d2 * second + f1) / d1, second


def _moved(s: Motion, time: float, k: Motion) -> Motion:
    return s[0] + time * k[0], s[1] + time * k[1], s[2] + time * k[2], s[3] + time * k[3]


class Acrobot(Continuous):
    """Swing a two-link pendulum above its pivot, as in Jordan et al. 2020.

    A step costs 0.1, but the last is free. The observation is both angles and their velocities.

    mass, length, gravity: with [low, high], each session draws its own, for each link.
    random_start: both angles within 5 degrees of hanging down.
    """

    name = "acrobot"

    def __init__(
        self,
        mass: ArrayLike = (0.8, 1.2),
        length: ArrayLike = (0.8, 1.2),
        gravity: ArrayLike = (8.0, 10.0),
        random_start: bool = False,
        max_steps: int = 2001,
    ) -> None:
        high = np.array([math.pi, math.pi, *TOP_SPEEDS])
        super().__init__([-high, high], [-1, 0, 1], max_steps)
        require_positive(mass=mass, length=length)
        self.spans = spans(mass=mass, length=length, gravity=gravity)[[0, 0, 1, 1, 2]]
        self.random_start = bool(random_start)

    def variables(self) -> dict[str, Any]:
        numbers = {"random_start": self.random_start, "max_steps": self.max_steps}
        return {"spans": self.spans, "constants": np.zeros(5), **numbers}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        start_at_rest(t)
        for link in range(2 if t.random_start else 0):
            t.observation[link] = math.radians(10 * uniform(t.rng) - 5)
        return 0

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        write_row(t, trial)
        s = t.observation[0], t.observation[1], t.observation[2], t.observation[3]
        for _ in range(N_TICKS):
            # Runge-Kutta, but the authors take the fourth slope, too, half a tick ahead.
            k, after = (0.0, 0.0, 0.0, 0.0), s
            for weight in (1, 2, 2, 1):
                k = _slope(t, _moved(s, TICK / 2, k), action - 1.0)
                after = _moved(after, TICK * weight / 6, k)
            s = after
        for link in range(2):
            t.observation[link] = (s[link] + math.pi) % (2 * math.pi) - math.pi
            t.observation[2 + link] = clip(s[2 + link], TOP_SPEEDS[link])
        l1, l2 = t.constants[2], t.constants[3]
        is_up = -l1 * math.cos(s[0]) - l2 * math.cos(s[0] + s[1]) > l1
        trial.reward = 0.0 if is_up or t.now.step + 1 == t.max_steps else -0.1
        return END if is_up else 0, trial.reward, 0
