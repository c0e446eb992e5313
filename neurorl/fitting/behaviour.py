"""Stay probabilities and learning curves, of animals or of a model in their place."""

import numpy as np
import pandas as pd

from neurorl.engine.tape import FIRST, FREE, Tape
from neurorl.schema.order import changes
from neurorl.tasks.dataset import Dataset

_BINS = 12


def behaviour(data: Dataset) -> pd.DataFrame:
    """Each subject's `measure` ("stay" or "reward") under each `condition`, as its `value`.

    Staying is freely repeating the last trial's first choice. Reward is binned by trial.
    """
    tape, first = data.tape, np.flatnonzero(data.tape.has(FIRST))
    trial = tape.trial_of_step()
    at = Tape._make(column[first] for column in tape)
    session, reward = data.session[at.row], np.bincount(trial, tape.reward)[trial[first]]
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
    keys = ["subject", "measure", "condition"]
    return pd.concat(
        [x.groupby(keys)["value"].mean().reset_index() for x in parts], ignore_index=True
    )
