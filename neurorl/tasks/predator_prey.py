import math
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import require_count
from neurorl.engine import Column, Response, Task, Trial, Variables, integer, normal, uniform
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine.task import ModularTask
from neurorl.tasks.predator_prey_table import LARGEST_GRID, fitted_to_table
from neurorl.tasks.schedules import as_probabilities

FIELD, OUTCOME = 0, 0
MOVES = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
EAST, NORTH = np.array([0, 1, 1, 1, 0, -1, -1, -1]), np.array([1, 1, 0, -1, -1, -1, 0, 1])


class PredatorPrey(ModularTask):
    """Collect food and avoid predators on a grid, seeing only the total reward.

    A trial is an episode of `n_steps`, in which `n_active` of the foods and predators (four by
    default) are present. They are drawn uniformly, unless `active_predators` fixes how many are
    predators. Each is a module, whose state is its offset from the agent.

    slip: the chance that a move is replaced by a random one.
    pursuit: the chance that a predator comes one cell closer on both axes.
    food_reward, safe_reward: paid by a food on contact, and by a predator while there is none.
    reward_noise: the SD of Gaussian noise on the total.

    The table has a row for each step: `x`, `y`, `choice`, `next_x`, `next_y` and `reward`, and for
    the k-th object `module_k`, `object_x_k`, `object_y_k`, `contact_k`, `next_object_x_k` and
    `next_object_y_k`. After a contact the object's next place is where it reappeared.
    """

    name = "predator_prey"
    states = ("field",)
    n_actions = len(MOVES)
    row_per_step = all_active = True
    frees, defaults = ("gamma",), {"gamma": 0.9, "centring": 0.01}

    def __init__(
        self,
        size: int = 5,
        n_foods: int = 15,
        n_predators: int = 5,
        n_active: int | None = None,
        active_predators: int | None = None,
        n_steps: int = 50,
        slip: float = 0.1,
        pursuit: float = 0.5,
        food_reward: float = 1.0,
        safe_reward: float = 0.5,
        reward_noise: float = 0.0,
    ) -> None:
        require_count("size", size, 2, LARGEST_GRID)
        total = require_count("n_foods", n_foods, 0) + require_count("n_predators", n_predators, 0)
        require_count("n_foods + n_predators", total)
        n_active = require_count("n_active", min(4, total) if n_active is None else n_active)
        if n_active > total:
            raise ValueError(f"n_active is {n_active}, but there are only {total} modules.")
        fewest, most = max(0, n_active - n_foods), min(n_active, n_predators)
        if active_predators not in (None, *range(fewest, most + 1)):
            raise ValueError(
                f"With {n_active} active among {n_foods} foods and {n_predators} predators, "
                f"active_predators must be {fewest} to {most}; got {active_predators!r}."
            )
        if not math.isfinite(food_reward + safe_reward + reward_noise) or reward_noise < 0:
            raise ValueError(
                "food_reward, safe_reward and reward_noise must be finite, and the noise not "
                f"negative; got {food_reward}, {safe_reward} and {reward_noise}."
            )
        self.active_predators, self.max_steps = active_predators, require_count("n_steps", n_steps)
        self.slip = float(as_probabilities("slip", slip))
        self.pursuit = float(as_probabilities("pursuit", pursuit))
        self.food_reward, self.safe_reward = float(food_reward), float(safe_reward)
        self.reward_noise, self.is_read = float(reward_noise), False
        foods = [f"food {k + 1}" for k in range(n_foods)]
        self.arrange(
            range(size), foods, [f"predator {k + 1}" for k in range(n_predators)], n_active
        )

    def arrange(self, cells: range, foods: list[Any], predators: list[Any], n_active: int) -> None:
        self.size, self.module_size = len(cells), (2 * len(cells) - 1) ** 2
        self.modules, self.n_foods, self.n_active = [*foods, *predators], len(foods), n_active
        place = Column(cells)
        # A table brings its own number of objects, so `for_table` checks for their columns.
        each = {"size": n_active, "read": self.is_read}
        places = Column(cells, **each)  # type: ignore[arg-type]
        self.columns = {
            "x": place,
            "y": place,
            "choice": Column(MOVES),
            "next_x": place,
            "next_y": place,
            "reward": Column(),
            "module": Column(self.modules, **each),  # type: ignore[arg-type]
            "object_x": places,
            "object_y": places,
            "contact": Column((0, 1), **each),  # type: ignore[arg-type]
            "next_object_x": places,
            "next_object_y": places,
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        return fitted_to_table(self, trials)

    def kinds(self) -> np.ndarray:
        return (np.arange(len(self.modules)) >= self.n_foods).astype(int)

    def shares(self) -> np.ndarray:
        contact = np.arange(self.module_size) == self.module_size // 2
        by_kind = np.array([self.food_reward * contact, self.safe_reward * ~contact])
        return by_kind[self.kinds()]

    def _draws(self) -> np.ndarray:
        """For each object, the range of modules that it is drawn from, without replacement."""
        total = len(self.modules)
        if self.active_predators is None:
            return np.array([(k, total) for k in range(self.n_active)])
        foods = [(k, self.n_foods) for k in range(self.n_active - int(self.active_predators))]
        predators = [(self.n_foods + k, total) for k in range(int(self.active_predators))]
        return np.array(foods + predators)

    def schedule(self) -> np.ndarray | None:
        if self.is_read:
            return None
        # One set, and enough of those that differ from it by one exchange, span them all.
        draws, eye = self._draws(), np.eye(len(self.modules))
        first = eye[draws[:, 0]].sum(axis=0)
        swaps = [(out, new) for out, stop in draws for new in range(out, stop) if not first[new]]
        return np.array([first, *(first - eye[out] + eye[new] for out, new in swaps)])

    def variables(self) -> dict[str, Any]:
        plain = "size", "module_size", "n_foods", "slip", "pursuit"
        rewards = "food_reward", "safe_reward", "reward_noise"
        return {name: getattr(self, name) for name in plain + rewards} | {
            "draws": self._draws(),
            "deck": np.arange(len(self.modules)),
            "present": np.zeros(self.n_active, int),
            "places": np.zeros((self.n_active + 1, 2), int),  # the agent's is the last
        }

    @staticmethod
    @unchecked
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing:
            _populate(t)
            _write_places(t, trial)
        for k in range(t.n_active):
            east, north = trial.object_x[k] - trial.x, trial.object_y[k] - trial.y
            t.features[k] = _feature(t, trial.module[k], east, north)
        return FIELD

    @staticmethod
    @unchecked
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if t.drawing:
            _write_places(t, trial)
            _move(t, trial, action)
        for k in range(t.n_active):
            east = trial.next_object_x[k] - trial.next_x
            north = trial.next_object_y[k] - trial.next_y
            t.features[k] = _feature(t, trial.module[k], east, north)
            t.earners[k] = _feature(t, trial.module[k], 0, 0) if trial.contact[k] else t.features[k]
        return FIELD, trial.reward, OUTCOME


@unchecked
def _feature(t: Variables, module: int, east: int, north: int) -> int:
    return module * t.module_size + t.module_size // 2 + north * (2 * t.size - 1) + east


@unchecked
def _populate(t: Variables) -> None:
    """Draw an episode's modules, list them in order, and scatter them and the agent."""
    t.places[-1, 0], t.places[-1, 1] = integer(t.rng, t.size), integer(t.rng, t.size)
    for k in range(t.n_active):
        first = t.draws[k, 0]
        other = first + integer(t.rng, t.draws[k, 1] - first)
        t.deck[first], t.deck[other] = t.deck[other], t.deck[first]
        at = k
        while at and t.present[at - 1] > t.deck[first]:
            t.present[at], at = t.present[at - 1], at - 1
        t.present[at] = t.deck[first]
        t.places[k, 0], t.places[k, 1] = _elsewhere(t, t.places[-1, 0], t.places[-1, 1])


@unchecked
def _elsewhere(t: Variables, x: int, y: int) -> tuple[int, int]:
    cell = integer(t.rng, t.size * t.size - 1)
    cell += cell >= y * t.size + x
    return cell % t.size, cell // t.size


@unchecked
def _write_places(t: Variables, trial: Trial) -> None:
    trial.x, trial.y = t.places[-1, 0], t.places[-1, 1]
    for k in range(t.n_active):
        trial.module[k] = t.present[k]
        trial.object_x[k], trial.object_y[k] = t.places[k, 0], t.places[k, 1]


@unchecked
def _move(t: Variables, trial: Trial, action: int) -> None:
    """The agent moves, predators follow, rewards are paid, and what was met reappears."""
    move = integer(t.rng, len(EAST)) if uniform(t.rng) < t.slip else action
    x = t.places[-1, 0] = trial.next_x = min(max(trial.x + EAST[move], 0), t.size - 1)
    y = t.places[-1, 1] = trial.next_y = min(max(trial.y + NORTH[move], 0), t.size - 1)
    reward = t.reward_noise * normal(t.rng) if t.reward_noise else 0.0
    for k in range(t.n_active):
        its_x, its_y, hunts = t.places[k, 0], t.places[k, 1], t.present[k] >= t.n_foods
        if hunts:
            stride = uniform(t.rng) < t.pursuit
            its_x, its_y = its_x + stride * np.sign(x - its_x), its_y + stride * np.sign(y - its_y)
        trial.contact[k] = met = (its_x == x) & (its_y == y)
        reward += t.safe_reward * (not met) if hunts else t.food_reward * met
        if met:
            its_x, its_y = _elsewhere(t, x, y)
        t.places[k, 0] = trial.next_object_x[k] = its_x
        t.places[k, 1] = trial.next_object_y[k] = its_y
    trial.reward = reward
