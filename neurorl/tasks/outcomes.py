"""The table of a Markov decision process, and its exact solution."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurorl.engine import END

MAX_SWEEPS = 200_000
Outcome = tuple[float, int, float]  # probability, next state or END, reward


class Solution(NamedTuple):
    v: np.ndarray  # states
    q: np.ndarray  # states x actions; -inf for an action that is not on offer
    advantage: np.ndarray  # q - v


class Outcomes(NamedTuple):
    """What may follow each action: three arrays of states x actions x outcomes."""

    chance: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray

    @classmethod
    def of(cls, lists: Iterable[Iterable[Sequence[Outcome]]]) -> "Outcomes":
        """From `lists[state][action]`. A next state may recur within a list."""
        rows = [list(row) for row in lists]
        width = max(len(possible) for row in rows for possible in row)
        padded = [[[*x, *[(0.0, END, 0.0)] * (width - len(x))] for x in row] for row in rows]
        chance, next_state, reward = np.moveaxis(np.array(padded, float), -1, 0).copy()
        return cls(chance, next_state.astype(np.int64), reward)

    def dense(self) -> np.ndarray:
        """P(next state | state, action), with END last."""
        states, actions, _ = np.indices(self.chance.shape)
        table = np.zeros((*self.chance.shape[:2], len(self.chance) + 1))
        np.add.at(table, (states, actions, self.next_state), self.chance)
        return table


def value_iteration(
    outcomes: Outcomes, offered: np.ndarray, gamma: float, horizon: int | None, random: bool
) -> Solution:
    """The values of the best policy, or of the random one, with `horizon` steps left."""
    chance, next_state, reward = outcomes
    expected, share = (chance * reward).sum(axis=2), offered / offered.sum(axis=1, keepdims=True)
    v: Any = np.zeros(len(offered))
    for _ in range(horizon or MAX_SWEEPS):
        q = expected + gamma * np.einsum("sak,sak->sa", chance, np.append(v, 0.0)[next_state])
        before = v
        v = (share * q).sum(axis=1) if random else np.where(offered, q, -np.inf).max(axis=1)
        if np.abs(v - before).max() <= 1e-15 * np.abs(v).max():
            break
    else:
        if horizon is None:
            raise ValueError(
                f"The values have not settled after {MAX_SWEEPS:,} sweeps, so some trials may "
                "never end. Give a smaller gamma, or a horizon."
            )
    q = np.where(offered, q, -np.inf)
    return Solution(v, q, q - v[:, None])
