from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurorl import learners, tasks
from neurorl.api.cautions import pass_on_cautions
from neurorl.api.params import ParamsLike, parameters_by_subject
from neurorl.engine import Learner
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.tape import FREE
from neurorl.tasks.dataset import Dataset, make_dataset
from neurorl.tasks.tables import steps_table


def replay(
    trials: pd.DataFrame,
    learner: learners.LearnerLike,
    params: ParamsLike = None,
    *,
    task: tasks.TaskLike = "bandit",
    carry_over: bool = False,
) -> pd.DataFrame:
    """Take a learner through an animal's own choices and rewards, and return the table of steps.

    `params` holds a number, or one for each subject in sorted order, by name; or it is a table with
    a row for each subject, like `Fit.table`. Parameters left out take their defaults. Learning
    restarts with each session unless `carry_over`. Missed trials have no steps.
    """
    rule = learners.learner(learner)
    data = make_dataset(trials, tasks.task(task), carry_over)
    pass_on_cautions(rule, data.task, data.tapes())
    return replay_dataset(data, rule, parameters_by_subject(params, data.subjects, rule, data.task))


def replay_dataset(
    data: Dataset, learner: Learner, values: Sequence[Mapping[str, float] | None]
) -> pd.DataFrame:
    """The steps of each subject at its own values. Those of a subject with None have no outputs."""
    example = next((found for found in values if found is not None), {})
    agent = Agent(Model.of(learner, data.task, example))
    agent.load(data.tape, data.tape.has(FREE), keep=True)
    outputs = agent.outputs()
    for subject, found in enumerate(values):
        if found is None:
            for column in outputs.values():
                column[data.steps_of(subject)] = np.nan
        else:
            agent.set(found)
            agent.replay(data.steps_of(subject))
    return steps_table(data.task, data.tape, outputs, data.table)
