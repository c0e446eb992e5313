import copy
from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing, require_count, rows_of
from neurorl.data.labels import codes_of
from neurorl.data.order import opens_trial
from neurorl.engine import END, Column, Task

MAX_STATES, MAX_EPISODE = 2_000_000, 10_000_000


class Episodic(Task):
    """The base of tasks whose table has a row for each step: `state`, `choice` and `reward`.

    A trial ends with its last row, and was only cut short if `next_state` there names a state.
    """

    row_per_step = True
    frees = ("gamma",)

    def __init__(self, n_states: int, actions: Sequence[Label], max_steps: int) -> None:
        check_size(n_states)
        require_count("max_steps", max_steps, most=MAX_EPISODE)
        self.states, self.n_actions, self.max_steps = range(n_states), len(actions), max_steps
        self.columns = {
            "state": Column(self.states),
            "choice": Column(actions),
            "reward": Column(),
            "next_state": Column(self.states, may_be_empty=True, read=False),
        }
        self.following = np.zeros(0, np.int64)  # the next state of each row that is read

    def choice_columns(self) -> dict[int, str]:
        return dict.fromkeys(self.states, "choice")

    def for_table(self, trials: pd.DataFrame) -> Task:
        opens = opens_trial(trials)
        last = np.roll(opens, -1)
        task = copy.copy(self)
        # The table says where its trials end.
        task.max_steps = max(self.max_steps, int(np.bincount(opens.cumsum()).max()))
        task.following = np.where(last, END, np.roll(codes_of(trials["state"], self.states), -1))
        if "next_state" in trials.columns:
            stated = codes_of(trials["next_state"], self.states)
            if (bad := (stated < END) | (~last & (stated != task.following))).any():
                raise ValueError(
                    f"Column 'next_state' has {listing(trials['next_state'][bad].unique(), 4)} in "
                    f"{rows_of(trials, bad)}, which is not the state of the trial's next row. "
                    "Check for missing rows."
                )
            task.following = stated
        return task


def check_size(n_states: int) -> None:
    if n_states > MAX_STATES:
        count = f"{n_states:,}" if n_states < 10**18 else "over 10¹⁸"
        raise ValueError(
            f"The task would have {count} states; the limit for tables is {MAX_STATES:,}."
        )
