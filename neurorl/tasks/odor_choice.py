import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing, require_count, rows_of, source_of
from neurorl.data.columns import numbers_of
from neurorl.data.labels import option_labels, sorted_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer

TICK, LONGEST_DELAY = 0.5, 60.0  # seconds
FREE_ODOR = 2
POKE, ODOR, DRINK, WAIT = 0, 1, 4, 6  # the first state of each kind
ON_POKE, ON_CUE, ON_CHOICE, ON_WAIT, ON_OUTCOME, ON_SECOND_DROP = range(6)


class OdorChoice(Task):
    """The task of Roesch et al. 2007: two odors each force a well, and a third allows either.

    The columns are `odor` (the forced side, written as in `choice`, or one other label for the free
    odor), `choice`, `delay` (seconds until the first drop) and `reward` (the trial's total). Time
    passes in steps of 0.5 s. The smallest reward in a table is one drop; the rest of a larger one
    comes a step later.

    Simulated sessions have two blocks that oppose 0.5 s to `long_delay`, then two that oppose two
    drops to one. The `better` side starts at random and alternates with each `block`.
    """

    name = "odor_choice"
    events = ("poke", "cue", "choice", "wait", "outcome", "second_drop")
    recorded_events = ("poke", "cue", "outcome")
    n_actions = 2
    frees, defaults = ("gamma",), {"gamma": 0.9}

    def __init__(self, block: int = 60, long_delay: float = 4.0) -> None:
        if not TICK <= long_delay <= LONGEST_DELAY:
            raise ValueError(f"long_delay must be {TICK} to {LONGEST_DELAY} s; got {long_delay}.")
        self.block, self.long_delay, self.drop = require_count("block", block), long_delay, 1.0
        self._label(["left", "right"], "free", long_delay)

    def _label(self, sides: list[Any], free: Any, longest: float) -> None:
        n_waits = int(longest / TICK + 0.5)
        self.max_steps = n_waits + 4
        self.states = ["poke", *(f"odor {x}" for x in (*sides, free))]
        self.states += [f"drink {side}" for side in sides]
        self.states += [f"wait {side} {k}" for k in range(n_waits) for side in sides]
        self.columns = {
            "odor": Column([*sides, free]),
            "choice": Column(sides),
            "delay": Column(),
            "reward": Column(),
            "block": Column(range(1, 5), read=False),
            "better": Column(sides, read=False),
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        sides = option_labels(trials["choice"], 2, "If not, recode the column to two labels.")
        free = [odor for odor in sorted_labels(trials["odor"]) if odor not in sides]
        if len(free) > 1:
            raise ValueError(
                f"{source_of(trials)}Column 'odor' must hold {listing(sides)} on forced trials and "
                f"one other label on free ones, but has {listing(free)}. Recode it."
            )
        delay, reward = numbers_of(trials["delay"]), numbers_of(trials["reward"])
        if (bad := (delay < 0) | (delay > LONGEST_DELAY)).any():
            raise ValueError(
                f"Column 'delay' must be in seconds, from 0 to {LONGEST_DELAY:g}, but has "
                f"{delay[bad][0]:g} in {rows_of(trials, bad)}. Convert it."
            )
        task = copy.copy(self)
        task.drop = float(reward[reward > 0].min()) if (reward > 0).any() else 1.0
        task._label(sides, free[0] if free else "free", np.nanmax(delay, initial=TICK))
        return task

    def available(self) -> np.ndarray:
        offered = np.tile([True, False], (len(self.states), 1))
        offered[ODOR + 1], offered[ODOR + FREE_ODOR] = (False, True), (True, True)
        return offered

    def choice_columns(self) -> Mapping[int, str]:
        return dict.fromkeys(range(ODOR, DRINK), "choice")

    def variables(self) -> dict[str, Any]:
        return {
            "odors": np.zeros(20, int),
            "first_better": np.zeros(1, int),
            "block": self.block,
            "long_delay": float(self.long_delay),
            "drop": self.drop,
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing:
            if t.now.trial == 0:
                t.first_better[0] = integer(t.rng, 2)
            if t.now.trial % 20 == 0:  # shuffle 7 free, 6 left, 6 right and one more forced
                for k in range(20):
                    other = integer(t.rng, k + 1)
                    t.odors[k] = t.odors[other]
                    t.odors[other] = FREE_ODOR if k < 7 else k % 2 if k < 19 else integer(t.rng, 2)
            trial.odor = t.odors[t.now.trial % 20]
            trial.block = t.now.trial // t.block % 4
            trial.better = (t.first_better[0] + trial.block) % 2
        return END

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if state == END:
            return POKE, 0.0, ON_POKE
        if state == POKE:
            return ODOR + trial.odor, 0.0, ON_CUE
        if state < DRINK:
            if t.drawing:
                by_size, better = trial.block >= 2, action == trial.better
                trial.delay = TICK if by_size or better else t.long_delay
                trial.reward = 2.0 if by_size and better else 1.0
            return WAIT + action, 0.0, ON_CHOICE
        first_drop = min(trial.reward, t.drop)
        if state < WAIT:
            return END, trial.reward - first_drop, ON_SECOND_DROP
        if (state - WAIT) // 2 + 1 < int(trial.delay / TICK + 0.5):
            return state + 2, 0.0, ON_WAIT
        return DRINK + trial.choice, first_drop, ON_OUTCOME
