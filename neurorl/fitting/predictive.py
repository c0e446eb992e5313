"""What a fitted model does when left to itself."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl.engine import Learner
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import Rollout
from neurorl.tasks.dataset import Dataset
from neurorl.tasks.tables import trial_columns
from neurorl.tasks.yoked import Yoked


def can_yoke(data: Dataset) -> bool:
    return data.has_choices and not (data.task.row_per_step or data.task.n_features)


def play_own_sessions(
    data: Dataset, learner: Learner, values: Sequence[Mapping[str, float] | None], rng: Any
) -> pd.DataFrame:
    """A synthetic table of trials, in which the model takes each fitted subject's place."""
    seeds = np.random.default_rng(rng).integers(2**64, size=(len(values), 2), dtype=np.uint64)
    kept = [x for x in ("subject", "session", "trial", "forced") if x in data.table.columns]
    read = data.task.headers_read()
    tables = []
    for tape, given, (task_seed, choice_seed) in zip(data.tapes(), values, seeds, strict=True):
        if given is None:
            continue
        task = Yoked(data.task, tape, data.session[tape.row])
        rollout = Rollout(Agent(Model.of(learner, task, given)), task.stretches().sum())
        rollout.seed(task_seed, choice_seed)
        for n_trials in task.stretches():
            rollout.new_session()
            rollout.play(n_trials)
        columns = trial_columns(task, rollout.played().rows)
        own = data.table[kept].iloc[tape.row[tape.first_steps()]].reset_index(drop=True)
        met = data.table[read].iloc[columns.pop("source").astype(int)].reset_index(drop=True)
        tables.append(own.join(met).assign(**columns))
    if not tables:
        raise ValueError("No subject has estimates to simulate with.")
    return pd.concat(tables, ignore_index=True)
