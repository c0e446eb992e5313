"""An animal's own sessions as a task, for when the odds that it faced are not known."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurorl.data.order import changes
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer
from neurorl.engine.tape import FREE, RESTART, Tape

_DONORS = 6  # fewer would repeat outcomes, and more would blur reversals


class Yoked(Task):
    """Every trial begins as the animal's did, and the same choice has the same outcome.

    Another choice gets the outcome of one of the six nearest times in the session that the animal
    made it in that state.
    The column `source` is the row of the animal's table that the trial ended as.
    """

    def __init__(self, like: Task, tape: Tape, session: np.ndarray) -> None:
        self.name, self._like, self._tape, self._session = like.name, like, tape, session
        for name in ("states", "n_actions", "events", "max_steps", "frees", "defaults"):
            setattr(self, name, getattr(like, name))
        chosen = {name: like.columns[name] for name in like.choice_columns().values()}
        self.columns = {**chosen, "source": Column()}

    def __getattr__(self, name: str) -> Any:
        """Whatever else a learner asks of the animal's task, such as its strongest stimulus."""
        return getattr(vars(self).get("_like"), name)  # `_like` is absent while it is copied

    def available(self) -> np.ndarray:
        return self._like.available()

    def choice_columns(self) -> Mapping[int, str]:
        return self._like.choice_columns()

    def transitions(self) -> np.ndarray:
        return self._like.transitions()

    def trials_between_restarts(self) -> np.ndarray:
        """The number of trials between one restart of learning and the next."""
        restarts = self._tape.has(RESTART)[self._tape.first_steps()]
        return np.diff(np.flatnonzero(restarts), append=len(restarts))

    def variables(self) -> dict[str, Any]:
        tape, n, first = self._tape, self._tape.n_steps, self._tape.first_steps()
        state, step = tape.state.astype(int), np.arange(n)
        keys = np.sort((state * self.n_actions + tape.action) * n + step)
        wanted = (state[:, None] * self.n_actions + np.arange(self.n_actions)) * n
        opens = changes(self._session)
        edges, session = np.append(np.flatnonzero(opens), n), np.cumsum(opens)[:, None] - 1
        low, high, now, first_ever, last_ever = (
            np.searchsorted(keys, wanted + x)
            for x in (edges[session], edges[session + 1], step[:, None], 0, n)
        )
        low, high = np.where(low < high, [low, high], [first_ever, last_ever])
        stop = np.minimum(np.maximum(now + _DONORS // 2, low + _DONORS), high)
        start = np.maximum(stop - _DONORS, low)
        labelled = {"state": state, "next_state": tape.next_state.astype(int)}
        return {
            **{name: np.where(x == len(self.states), END, x) for name, x in labelled.items()},
            **{name: getattr(tape, name) for name in ("action", "reward", "event", "row")},
            "imposed": np.append(np.where(tape.has(FREE), -1, tape.action.astype(int)), -1),
            "first_step": first,
            "first_trial": np.cumsum(self.trials_between_restarts())
            - self.trials_between_restarts(),
            "donors": keys % n,
            "first_donor": start,
            "n_donors": stop - start,
            "at": np.zeros(1, int),
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        t.at[0] = t.first_step[t.first_trial[t.now.session] + t.now.trial]
        t.now.imposed = t.imposed[t.at[0]]
        return t.state[t.at[0]]

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        at = t.at[0]
        if action != t.action[at] and t.n_donors[at, action]:
            at = t.donors[t.first_donor[at, action] + integer(t.rng, t.n_donors[at, action])]
        trial.source, t.at[0], t.now.imposed = t.row[at], at + 1, t.imposed[at + 1]
        return t.next_state[at], t.reward[at], t.event[at]
