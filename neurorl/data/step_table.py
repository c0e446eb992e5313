"""A table with a row for each step, read without a task of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import rows_of
from neurorl.data.columns import require_column, require_filled
from neurorl.data.labels import codes_of, few_labels, sorted_labels
from neurorl.data.order import opens_trial
from neurorl.data.tables import BETWEEN_TRIALS, OPTION_SEPARATOR
from neurorl.engine import END, Column, Response, Task, Trial, Variables

MOST_LABELS = 1000


def holds_steps(table: pd.DataFrame) -> bool:
    return {"event", "state", "action"} <= set(table.columns) and "choice" not in table.columns


class StepTable(Task):
    """Replays any sorted table of steps, with `trial`, `event`, `state`, `action` and `reward`.

    `action` is empty where there is nothing to choose. Elsewhere a state offers the actions that
    `options` lists ("L|R"), or without that column every action in the table. A trial ends with its
    last row, and is only cut short if `next_state` there names a state.
    """

    row_per_step = True

    def __init__(self, steps: pd.DataFrame, like: Task) -> None:
        if like.n_features:
            raise ValueError(f"Steps do not hold the features of {like.name}. Give its trials.")
        self.name, self.frees, self.defaults = like.name, like.frees, like.defaults
        for name in ("state", "event"):
            require_filled(require_column(steps, name), f"Give every step its {name}.")
        opens = opens_trial(steps)
        following = steps["state"].astype(object).shift(-1).mask(np.append(opens[1:], True))
        if "next_state" in steps.columns:
            following = following.fillna(steps["next_state"].astype(object))
        # Whole numbers may be the cells of a large maze, so only fractions are held to the limit.
        if steps["state"].dtype.kind == "f" and (steps["state"] % 1).any():
            few_labels(steps["state"], MOST_LABELS)
        named = sorted_labels([*sorted_labels(steps["state"]), *sorted_labels(following)])
        self.states = [state for state in named if state != BETWEEN_TRIALS]
        self.events = few_labels(steps["event"], MOST_LABELS)
        self._state = np.maximum(codes_of(steps["state"], self.states), END)
        self._next_state = np.maximum(codes_of(following, self.states), END)
        self._offered, actions = self._offers(steps)
        if (bad := steps["action"].isna() & np.isin(self._state, [*self._offered])).any():
            raise ValueError(
                f"Column 'action' is empty in {rows_of(steps, bad)}, where other trials have one. "
                "Remove the missed trials from a table of steps."
            )
        self.n_actions, self.max_steps = max(len(actions), 1), len(steps)
        self.columns = {
            "action": Column(actions, may_be_empty=True),
            "event": Column(self.events),
            "reward": Column(),
        }

    def _offers(self, steps: pd.DataFrame) -> tuple[dict[int, list[int]], list[Any]]:
        actions = few_labels(steps["action"], MOST_LABELS)
        chosen = steps["action"].notna().to_numpy()
        if "options" not in steps.columns:
            return {state: [*range(len(actions))] for state in set(self._state[chosen])}, actions
        lists = steps["options"][chosen].astype("str").groupby(self._state[chosen]).unique()
        names = {k: OPTION_SEPARATOR.join(x).split(OPTION_SEPARATOR) for k, x in lists.items()}
        actions += sorted({x for offered in names.values() for x in offered} - {*map(str, actions)})
        place = {str(action): k for k, action in enumerate(actions)}
        return {state: [place[x] for x in offered] for state, offered in names.items()}, actions

    def available(self) -> np.ndarray:
        lists = [self._offered.get(state, [0]) for state in range(len(self.states))]
        return np.array([np.isin(range(self.n_actions), options) for options in lists])

    def choice_columns(self) -> Mapping[int, str]:
        return dict.fromkeys(self._offered, "action")

    def variables(self) -> dict[str, Any]:
        return {"state": self._state, "next_state": self._next_state}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        return t.state[t.now.row]

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        return t.next_state[t.now.row], trial.reward, trial.event
