"""Take a learner through an animal's own trials."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurorl import learners, tasks
from neurorl.data.dataset import Dataset, make_dataset
from neurorl.data.designs import Vary, check_vary, make_design
from neurorl.data.tables import steps_table
from neurorl.engine import Learner
from neurorl.engine.agent import Agent
from neurorl.engine.design import Design
from neurorl.engine.learner import pass_on_cautions
from neurorl.engine.model import Model, parameters_on
from neurorl.engine.tape import FREE
from neurorl.simulation.params import ParamsLike, parameters_by_subject


def replay(
    trials: pd.DataFrame,
    learner: learners.LearnerLike,
    params: ParamsLike = None,
    *,
    task: tasks.TaskLike = "bandit",
    vary: Vary | None = None,
    carry_over: bool | None = None,
) -> pd.DataFrame:
    """Take a learner through an animal's own choices and rewards.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    params : dict or DataFrame
        A number by name, or one for each subject; or a table with a row for each subject, like
        `Fit.table`. Parameters left out take their defaults.
    task : str or Task
        A name such as "bandit", a subclass of `Task`, or an object from `task`.
    vary : dict, optional
        As in `fit`. `params` then holds each effect too, such as "alpha:laser".
    carry_over : bool, optional
        Keep learning from one session to the next. By default it restarts, except on `events`.

    Returns
    -------
    DataFrame
        A row for each step, with `prediction`, `rpe` and `log_p`. Missed trials have none.

    Examples
    --------
    >>> trials = pd.DataFrame({"choice": [0, 0], "reward": 1.0})
    >>> nrl.replay(trials, "sarsa", {"alpha": 0.5})["rpe"].tolist()[1::2]
    [1.0, 0.5]
    """
    rule = learners.learner(learner)
    data = make_dataset(trials, tasks.task(task), carry_over)
    pass_on_cautions(rule, data.task, data.tapes())
    design = make_design(data.table, rule.inputs, check_vary(vary))
    values = parameters_by_subject(params, data.subjects, parameters_on(rule, data.task, design))
    return replay_dataset(data, rule, values, design)


def replay_dataset(
    data: Dataset, learner: Learner, values: Sequence[Mapping[str, float] | None], design: Design
) -> pd.DataFrame:
    """The steps of each subject at its own values. Those of a subject with None have no outputs."""
    example = next((own for own in values if own is not None), {})
    agent = Agent(Model.of(learner, data.task, example, design=design))
    agent.load(data.tape, data.tape.has(FREE), keep=True)
    outputs = agent.outputs()
    for subject, own in enumerate(values):
        if own is None:
            for column in outputs.values():
                column[data.steps_of(subject)] = np.nan
        else:
            agent.set(own)
            agent.replay(data.steps_of(subject))
            _warn_if_diverged(data, subject, learner, outputs["rpe"][data.steps_of(subject)])
    return steps_table(data.task, data.tape, outputs, data.table)


def _warn_if_diverged(data: Dataset, subject: int, learner: Learner, rpe: np.ndarray) -> None:
    if not (finite := np.isfinite(rpe)).all():
        row = data.table.iloc[data.tape_of(subject).row[finite.argmin()]]
        warnings.warn(
            f"{learner.name} diverges for subject {row['subject']}: from session {row['session']}, "
            f"trial {row['trial']}, its errors are not finite. Try a lower learning rate.",
            stacklevel=4,
        )
