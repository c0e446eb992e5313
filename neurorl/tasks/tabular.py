from collections.abc import Sequence
from typing import Any

import numpy as np

from neurorl.engine import Response, Trial, Variables, uniform
from neurorl.schema.messages import require_count
from neurorl.tasks.episodic import Episodic
from neurorl.tasks.outcomes import Outcomes, Solution, value_iteration


class Tabular(Episodic):
    """The base of tasks that are a table of outcomes, and so can be solved exactly.

    With `other_chances`, each session draws its probabilities from the line between the two tables.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        start: np.ndarray,
        actions: Sequence[Any],
        max_steps: int,
        other_chances: np.ndarray | None = None,
    ) -> None:
        super().__init__(len(start), actions, max_steps)
        self.outcomes, self.start = outcomes, start
        self.spread = (
            outcomes.chance if other_chances is None else other_chances
        ) - outcomes.chance

    def available(self) -> np.ndarray:
        return self.outcomes.chance.sum(axis=2) > 0

    def _at(self, mix: float) -> Outcomes:
        return self.outcomes._replace(chance=self.outcomes.chance + mix * self.spread)

    def transitions(self) -> np.ndarray:
        return self._at(0.5).dense()

    def solve(self, gamma: float = 1.0, horizon: int | None = None) -> Solution:
        """Optimal `v`, `q` and `advantage`, with `horizon` steps left or without a limit.

        Where each session draws its own slip, this is for the middle of the range.
        """
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must be from 0 to 1; got {gamma}.")
        if horizon is not None:
            require_count("horizon", horizon)
        return value_iteration(self._at(0.5), self.available(), gamma, horizon, random=False)

    def expected_return(self, random: bool = False) -> float:
        """Of a trial within `max_steps`, undiscounted, under the best policy or the random one."""
        nodes, weights = np.polynomial.legendre.leggauss(5 if self.spread.any() else 1)
        values = [
            value_iteration(self._at(mix), self.available(), 1.0, self.max_steps, random).v
            for mix in (nodes + 1) / 2
        ]
        return float(weights / 2 @ values @ self.start)

    def variables(self) -> dict[str, Any]:
        starts, shares = np.flatnonzero(self.start), self.outcomes.chance.cumsum(axis=2)
        # The last possible outcome takes what rounding leaves over.
        spread = self.spread.cumsum(axis=2)
        settled = (shares >= shares[..., -1:]) & (spread == spread[..., -1:])
        return {
            "starts": starts,
            "start_shares": self.start[starts].cumsum()[:-1],
            "shares": np.where(settled, np.inf, shares),
            "spread": spread,
            "mix": np.zeros(1),
            "next_state": self.outcomes.next_state,
            "reward": self.outcomes.reward,
            "following": self.following,
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if not t.drawing:
            return trial.state
        if t.now.trial == 0:
            t.mix[0] = uniform(t.rng)
        return t.starts[np.searchsorted(t.start_shares, uniform(t.rng))]

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if not t.drawing:
            return t.following[t.now.row], trial.reward, 0
        k, n_outcomes = 0, t.shares.shape[2]
        if n_outcomes > 1:
            drawn = uniform(t.rng)
            while drawn >= t.shares[state, action, k] + t.mix[0] * t.spread[state, action, k]:
                k += 1
        there, reward = t.next_state[state, action, k], t.reward[state, action, k]
        trial.state, trial.reward, trial.next_state = state, reward, there
        return there, reward, 0
