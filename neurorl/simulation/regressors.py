"""A model's quantities on the user's own rows, for use in other tools."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.data.dataset import Dataset
from neurorl.engine import Array, Learner, Memory, Number, Params, Step
from neurorl.engine.model import Model
from neurorl.simulation.replay import replay_dataset


def regressors_of(
    trials: pd.DataFrame, data: Dataset, model: Model, values: Sequence[Mapping[str, float] | None]
) -> pd.DataFrame:
    """`data` is made from `trials`, with each row's position there as its index."""
    task, tape, learner = data.task, data.tape, model.learner
    chooses = learner.has_policy and task.n_actions > 1
    steps = replay_dataset(
        data, _noting_options(learner) if chooses else learner, values, model.design
    )
    steps["value"] = steps["prediction"] + steps["rpe"]
    position, made = data.table.index.to_numpy()[tape.row], {}

    def add(name: str, source: str, which: np.ndarray) -> None:
        """Unless it comes several times in a row of the table."""
        if which.any() and (np.diff(tape.row[which]) > 0).all():
            made[name] = np.full(len(trials), np.nan)
            made[name][position[which]] = steps[source].to_numpy()[which]

    for code, event in enumerate(task.events):
        for output in ("prediction", "value", "rpe"):
            add(f"{event}_{output}", output, tape.event == code)
    columns, offered = task.choice_columns() if chooses else {}, task.available()
    for column in dict.fromkeys(columns.values()):
        for action, label in enumerate(task.columns[column].labels or ()):
            states = [x for x in columns if columns[x] == column and offered[x, action]]
            add(f"{column}_value_{label}", f"option_value_{action}", np.isin(tape.state, states))
    if taken := [name for name in made if name in trials.columns]:
        raise ValueError(f"The table already has {listing(taken)}. Rename it, and fit again.")
    return trials.assign(**made)


def _noting_options(learner: Learner) -> Learner:
    """The rule, which also emits each option's value before it learns: its preference over beta."""
    preference, learn = learner.hook("preference"), learner.hook("learn")
    beta_of = (lambda p: p.beta) if "beta" in learner.all_parameters() else (lambda p: 1.0)

    def note_and_learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        for action in step.options:
            m.option_value[action] = preference(p, m, step.state, np.intp(action)) / beta_of(p)
        return learn(p, m, step)

    other = copy.copy(learner)
    other.arrays = {**learner.arrays, "option_value": Array("actions", emit=True)}
    vars(other)["learn"] = note_and_learn
    return other
