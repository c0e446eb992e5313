from collections.abc import Sequence
from typing import Any

import numpy as np

from neurorl._checks import Label, require_count
from neurorl.engine import END, Response, Trial, Variables, uniform
from neurorl.engine._numba.compiler import unchecked
from neurorl.tasks.episodic import Episodic
from neurorl.tasks.outcomes import Outcomes, Solution, value_iteration

_RECORD = [("share", float), ("spread", float), ("next_state", np.int64), ("reward", float)]


class Tabular(Episodic):
    """The base of tasks that are a table of outcomes, and so can be solved exactly.

    With `other_chances`, each session draws its probabilities from the line between the two tables.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        start: np.ndarray,
        actions: Sequence[Label],
        max_steps: int,
        other_chances: np.ndarray | None = None,
    ) -> None:
        super().__init__(len(start), actions, max_steps)
        known = (outcomes.next_state >= END) & (outcomes.next_state < len(start))
        if known.shape[:2] != (len(start), len(actions)) or not known.all():
            raise ValueError("The table of outcomes does not match the task's states and actions.")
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
        # One flat array of records: each further array or axis would slow every step.
        table = np.zeros(self.spread.shape, _RECORD)
        share, spread = self.outcomes.chance.cumsum(axis=2), self.spread.cumsum(axis=2)
        # The last possible outcome takes what rounding leaves over.
        is_last = (share >= share[..., -1:]) & (spread == spread[..., -1:])
        table["share"], table["spread"] = np.where(is_last, np.inf, share), spread
        table["next_state"], table["reward"] = self.outcomes.next_state, self.outcomes.reward
        starts = np.flatnonzero(self.start)
        return {
            "starts": starts,
            "start_shares": self.start[starts].cumsum()[:-1],
            "table": table.ravel(),
            "n_actions": self.n_actions,
            "n_outcomes": table.shape[2],
            "mix": np.zeros(1),
            "following": self.following,
        }

    @staticmethod
    @unchecked
    def begin(t: Variables, trial: Trial) -> int:
        if not t.drawing:
            return trial.state
        if t.now.trial == 0:
            t.mix[0] = uniform(t.rng)
        return t.starts[np.searchsorted(t.start_shares, uniform(t.rng))]

    @staticmethod
    @unchecked
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if not t.drawing:
            return t.following[t.now.row], trial.reward, 0
        k = (state * t.n_actions + action) * t.n_outcomes
        if t.n_outcomes > 1:
            drawn = uniform(t.rng)
            for j in range(k, k + t.n_outcomes - 1):  # a branch here would be unpredictable
                k += drawn >= t.table[j].share + t.mix[0] * t.table[j].spread
        outcome = t.table[k]
        trial.state, trial.reward, trial.next_state = state, outcome.reward, outcome.next_state
        return outcome.next_state, outcome.reward, 0
