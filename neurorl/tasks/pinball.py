import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurorl._checks import require_known
from neurorl.engine import END, Response, Trial, Variables, integer, normal, uniform
from neurorl.engine._numba.compiler import unchecked
from neurorl.tasks.continuous import (
    Continuous,
    clip,
    require_positive,
    spans,
    start_at_rest,
    write_row,
)

# The obstacles, as x, y, x, y, ... They are those of Jordan et al.'s code (MIT, © 2020 Scott
# Jordan), which has them from RLPy (3-clause BSD, © 2013 Geramifard, Klein, Dann, Dabney and How).
_TWICE = ".334 .014 .278 .038 .368 .254 .7 .2 .764 .108 .526 .158"  # so any hit reverses the ball
LAYOUTS = {
    "empty": [],
    "box": [".45 .45 .55 .45 .55 .55 .45 .55"],
    "medium": [
        ".09 .228 .242 .076 .106 .03 .022 .178",
        _TWICE,
        _TWICE,
        ".034 .852 .106 .708 .332 .674 .176 .618 .028 .718",
        ".45 .392 .614 .258 .734 .438",
        ".294 .584 .478 .626 .482 .574 .324 .434 .35 .39 .572 .52 .588 .722 .456 .668",
    ],
    "single": [
        ".35 .4 .45 .55 .43 .65 .3 .7 .45 .7 .5 .6 .45 .35",
        ".2 .6 .25 .55 .15 .5 .15 .45 .2 .3 .12 .27 .075 .35 .09 .55",
        ".3 .8 .6 .75 .8 .8 .8 .9 .6 .85 .3 .9",
        ".8 .7 .975 .65 .75 .5 .9 .3 .7 .35 .63 .65",
        ".6 .25 .3 .07 .15 .175 .15 .2 .3 .175 .6 .3",
        ".75 .025 .8 .24 .725 .27 .7 .025",
    ],
}
WALLS = ["0 0 0 .01 1 .01 1 0", "0 0 .01 0 .01 1 0 1", "0 1 0 .99 1 .99 1 1", "1 1 .99 1 .99 0 1 0"]
START, GOAL, PRIZE, TOP_SPEED, N_SUBSTEPS = (0.2, 0.9), (0.9, 0.2), 10_000.0, 2.0, 20
PUSHES, NONE = ((1.0, 0.0), (0.0, -1.0), (-1.0, 0.0), (0.0, 1.0), (0.0, 0.0)), 4
GLANCING = math.cos(math.pi / 1.99)  # a ball that leaves an edge at a wider angle does not hit it


def _edges(polygons: list[str]) -> np.ndarray:
    """A row for each edge: its first corner, its direction and its length."""
    rows = []
    for polygon in polygons:
        corners = np.array(polygon.split(), float).reshape(-1, 2)
        along = np.roll(corners, -1, axis=0) - corners
        length = np.hypot(*along.T)[:, None]
        rows.append(np.hstack([corners, along / length, length]))
    return np.vstack(rows)


@unchecked
def _to_edge(edges: Any, k: int, x: float, y: float) -> tuple[float, float]:
    """The way from a point to the nearest point of an edge."""
    dx, dy = edges[k, 0] - x, edges[k, 1] - y
    along = min(max(-dx * edges[k, 2] - dy * edges[k, 3], 0.0), edges[k, 4])
    return dx + along * edges[k, 2], dy + along * edges[k, 3]


@unchecked
def _list_near(t: Variables, x: float, y: float, reach: float) -> int:
    """Put the edges within reach in `t.near`, and give their number."""
    n = 0
    for k in range(len(t.edges)):
        dx, dy = _to_edge(t.edges, k, x, y)
        t.near[n] = k
        n += dx**2 + dy**2 <= reach**2
    return n


@unchecked
def _roll(t: Variables, radius: float, goal_radius: float, n_substeps: int) -> bool:
    """Move the ball, bouncing it off the edges that it hits. True if it enters the goal."""
    x, y, vx, vy = t.observation[0], t.observation[1], t.observation[2], t.observation[3]
    speed, time, scored = math.sqrt(vx**2 + vy**2), radius / N_SUBSTEPS, False
    n_near = _list_near(t, x, y, radius + speed * time * (N_SUBSTEPS + 2))
    for substep in range(1, n_substeps + 1):
        x, y = x + vx * time, y + vy * time
        n_hits, edge, several_polygons = 0, 0, False
        for j in range(n_near):
            k = t.near[j]
            dx, dy = _to_edge(t.edges, k, x, y)
            gap = dx**2 + dy**2
            if gap <= radius**2 and dx * vx + dy * vy >= GLANCING * speed * math.sqrt(gap):
                several_polygons |= n_hits > 0 and t.polygon[k] != t.polygon[edge]
                n_hits, edge = n_hits + 1, k
        if n_hits == 1:
            ex, ey = t.edges[edge, 2], t.edges[edge, 3]
            along = vx * ex + vy * ey
            vx, vy = 2 * along * ex - vx, 2 * along * ey - vy
        elif n_hits > 1:
            vx, vy = -vx, -vy
        if substep == N_SUBSTEPS - 1 and n_hits > 0 and not several_polygons:  # as the authors do
            x, y = x + vx * time, y + vy * time
        if (x - GOAL[0]) ** 2 + (y - GOAL[1]) ** 2 < goal_radius**2:
            scored = True
            break
    t.observation[0], t.observation[1], t.observation[2], t.observation[3] = x, y, vx, vy
    return scored


class Pinball(Continuous):
    """Steer a bouncing ball to a goal worth 10,000, as in Jordan et al. 2020.

    A push costs 5, and any other step 1. The observation is the position and the velocity.

    layout: "empty", "box", "medium" or "single".
    goal_radius, ball_radius, force: with [low, high], each session draws its own.
    noise: the chance of a random action in place of the chosen one; drawn likewise.
    friction: the share of the velocity lost at each step; drawn evenly in its logarithm.
    random_start: add normal noise with an SD of 0.02 to the starting position.
    """

    name = "pinball"

    def __init__(
        self,
        layout: str = "empty",
        goal_radius: ArrayLike = (0.036, 0.044),
        ball_radius: ArrayLike = (0.018, 0.022),
        force: ArrayLike = (0.1, 0.3),
        noise: ArrayLike = (0.0, 0.25),
        friction: ArrayLike = (0.001, 0.1),
        random_start: bool = False,
        max_steps: int = 1001,
    ) -> None:
        bounds = [(0, 0, -TOP_SPEED, -TOP_SPEED), (1, 1, TOP_SPEED, TOP_SPEED)]
        super().__init__(bounds, ["right", "down", "left", "up", "none"], max_steps)
        self.polygons = WALLS + LAYOUTS[require_known("layout", layout, LAYOUTS)]
        sizes = {"goal_radius": goal_radius, "ball_radius": ball_radius, "force": force}
        require_positive(**sizes, friction=friction)
        self.spans = spans(**sizes, noise=noise, friction=friction)
        if self.spans[3:].max() > 1:
            raise ValueError(f"noise and friction must be at most 1; got {noise!r}, {friction!r}.")
        self.spans[4], self.random_start = np.log(self.spans[4]), bool(random_start)

    def variables(self) -> dict[str, Any]:
        n_edges = [len(polygon.split()) // 2 for polygon in self.polygons]
        return {
            "spans": self.spans,
            "constants": np.zeros(5),
            "edges": _edges(self.polygons),
            "polygon": np.repeat(np.arange(len(n_edges)), n_edges),
            "near": np.zeros(sum(n_edges), int),
            "random_start": self.random_start,
            "max_steps": self.max_steps,
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        start_at_rest(t)
        for k in range(2):
            t.observation[k] = START[k] + (0.02 * normal(t.rng) if t.random_start else 0.0)
        return 0

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        write_row(t, trial)
        goal_radius, radius, force, noise, log_friction = t.constants
        if uniform(t.rng) < noise:
            action = integer(t.rng, len(PUSHES))
        for k in range(2):
            t.observation[2 + k] = clip(t.observation[2 + k] + force * PUSHES[action][k], TOP_SPEED)
        is_last = t.now.step + 1 == t.max_steps
        if _roll(t, radius, goal_radius, 1 if is_last else N_SUBSTEPS):
            trial.reward = PRIZE
            return END, PRIZE, 0
        for k in range(2):
            t.observation[2 + k] *= 1 - math.exp(log_friction)
            if not 0 <= t.observation[k] <= 1:
                t.observation[k] = 0.95 if t.observation[k] > 1 else 0.05
        trial.reward = -1.0 if action == NONE or is_last else -5.0
        return 0, trial.reward, 0
