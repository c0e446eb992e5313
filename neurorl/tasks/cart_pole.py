import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurorl.engine import END, Response, Trial, Variables
from neurorl.tasks.continuous import Continuous, require_positive, spans, start_at_rest, write_row

FORCE, TICK, TRACK, FALLEN = 10.0, 0.02, 2.4, math.pi / 15
CART_FRICTION, POLE_FRICTION = 0.0005, 0.000002


class CartPole(Continuous):
    """Balance a pole on a cart, for 1 a step, as in Jordan et al. 2020.

    The observation is the cart's position and velocity, and the pole's angle and angular velocity.

    pole_mass, half_length, cart_mass, gravity: with [low, high], each session draws its own.
    """

    name = "cart_pole"

    def __init__(
        self,
        pole_mass: ArrayLike = (0.025, 0.25),
        half_length: ArrayLike = (0.1, 1.0),
        cart_mass: ArrayLike = (0.1, 5.0),
        gravity: ArrayLike = (8.0, 10.0),
        max_steps: int = 1000,
    ) -> None:
        high = np.array([TRACK, 10, math.pi / 12, math.pi])
        super().__init__([-high, high], ["left", "right"], max_steps)
        sizes = {"pole_mass": pole_mass, "half_length": half_length, "cart_mass": cart_mass}
        require_positive(**sizes)
        self.spans = spans(**sizes, gravity=gravity)

    def variables(self) -> dict[str, Any]:
        return {"spans": self.spans, "constants": np.zeros(4)}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        start_at_rest(t)
        return 0

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        write_row(t, trial)
        _, velocity, angle, spin = t.observation
        pole, length, cart, gravity = t.constants
        sin, cos, mass = math.sin(angle), math.cos(angle), pole + cart
        push = FORCE * (2 * action - 1) - CART_FRICTION * np.sign(velocity)
        push += pole * length * spin**2 * sin
        torque = gravity * sin - cos * push / mass - POLE_FRICTION * spin / (pole * length)
        angular = torque / (length * (4 / 3 - pole * cos**2 / mass))
        t.observation[0] += TICK * velocity
        t.observation[1] += TICK * (push - pole * length * angular * cos) / mass
        t.observation[2] += TICK * spin
        t.observation[3] += TICK * angular
        trial.reward = 1.0
        failed = abs(t.observation[2]) > FALLEN or abs(t.observation[0]) >= TRACK
        return END if failed else 0, 1.0, 0
