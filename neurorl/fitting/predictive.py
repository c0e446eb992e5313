"""Predictive checks: what a fitted model does when left to itself, beside what the animals did."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurorl._checks import Seed
from neurorl.data.dataset import Dataset, make_dataset
from neurorl.data.designs import columns_of
from neurorl.data.order import changes
from neurorl.data.tables import trial_columns
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import Rollout
from neurorl.engine.tape import FIRST, FREE, Tape
from neurorl.tasks.yoked import Yoked

KEYS = ["subject", "measure", "condition"]
_BINS = 12


def can_yoke(data: Dataset) -> bool:
    return data.has_choices and not (data.task.row_per_step or data.task.n_features)


def play_own_sessions(
    data: Dataset, model: Model, values: Sequence[Mapping[str, float] | None], rng: Seed
) -> pd.DataFrame:
    """A synthetic table of trials, in which the model takes each fitted subject's place."""
    if not (can_yoke(data) and model.learner.has_policy):
        raise ValueError(
            "This needs choices, a learner with a policy, and a tabular task with a row for "
            "each trial. Call simulate(task, learner, params) instead."
        )
    seeds = np.random.default_rng(rng).integers(2**64, size=(len(values), 2), dtype=np.uint64)
    learner, read = model.learner, data.task.headers_read()
    named = ["subject", "session", "trial", "forced"]
    named += columns_of(learner.inputs, model.design.formulas)
    kept = [x for x in dict.fromkeys(named) if x in data.table.columns and x not in read]
    tables = []
    for tape, given, (task_seed, choice_seed) in zip(data.tapes(), values, seeds, strict=True):
        if given is None:
            continue
        task = Yoked(data.task, tape, data.session[tape.row])
        rows = tape.row[tape.first_steps()]
        agent = Agent(Model.of(learner, task, given, design=model.design.at(rows)))
        rollout = Rollout(agent, len(rows))
        rollout.seed(task_seed, choice_seed)
        for n_trials in task.trials_between_restarts():
            rollout.new_session()
            rollout.play(n_trials)
        columns = trial_columns(task, rollout.played().rows)
        own = data.table[kept].iloc[rows].reset_index(drop=True)
        met = data.table[read].iloc[columns.pop("source").astype(int)].reset_index(drop=True)
        tables.append(own.join(met).assign(**columns))
    if not tables:
        raise ValueError("No subject has estimates to simulate with.")
    return pd.concat(tables, ignore_index=True)


def simulated_behaviour(data: Dataset, model: Model, rows: np.ndarray, rng: Seed) -> pd.DataFrame:
    """The `behaviour` of one such simulation, from subjects x the model's free parameters."""
    made = play_own_sessions(data, model, values_by_subject(model, rows), rng)
    return behaviour(make_dataset(made, data.task))


def values_by_subject(model: Model, rows: np.ndarray) -> list[dict[str, float] | None]:
    """Each subject's parameters by name, or None where its row has a NaN."""
    return [
        None if np.isnan(row).any() else model.given | dict(zip(model.free, row, strict=True))
        for row in rows
    ]


def behaviour(data: Dataset) -> pd.DataFrame:
    """Each subject's `measure` ("stay" or "reward") under each `condition`, as its `value`.

    Staying is freely repeating the last trial's first choice. Reward is binned by trial.
    """
    tape, first = data.tape, np.flatnonzero(data.tape.has(FIRST))
    trial = tape.trial_of_step()
    at = Tape._make(column[first] for column in tape)
    session, reward = data.session[at.row], tape.trial_rewards()[trial[first]]
    subject = data.table["subject"].to_numpy()[at.row]

    paid = reward > (0 if reward.min() <= 0 < reward.max() else reward.mean())
    condition = np.where(paid, "rewarded", "unrewarded" if reward.min() <= 0 else "less rewarded")
    moves = pd.DataFrame({"state": at.state, "action": at.action, "to": at.next_state})
    share = moves.groupby([*moves])["to"].transform("size")
    share = share / moves.groupby(["state", "action"])["to"].transform("size")
    if (share < 1).any():
        condition = condition + np.where(share < 0.5, ", rare", ", common")
    last = np.roll(at.action, 1)
    asked = at.has(FREE) & ~changes(session) & data.task.available()[at.state, last]
    stays = {"subject": subject, "measure": "stay", "condition": np.roll(condition, 1)}

    number = pd.Series(session).groupby(session).cumcount().to_numpy()
    usual_length = int(np.median(np.bincount(session)[np.unique(session)]))
    width = -(-usual_length // _BINS)
    curve = {"subject": subject, "measure": "reward", "condition": (number // width + 0.5) * width}
    parts = [
        pd.DataFrame(stays | {"value": at.action == last})[asked],
        pd.DataFrame(curve | {"value": reward})[number < usual_length],
    ]
    return pd.concat(
        [x.groupby(KEYS)["value"].mean().reset_index() for x in parts], ignore_index=True
    )
