from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl.api.simulation import Simulation
from neurorl.readouts.kinds import readout_matrix
from neurorl.recordings.synthetic import with_noise
from neurorl.tasks.tables import steps_at


def record(
    sim: Simulation,
    readout: str = "rpe",
    snr: float = 1.0,
    *,
    events: Sequence[str] | None = None,
    value_share: float = 0.5,
    rng: Any = None,
) -> pd.DataFrame:
    """A simulation's trials, with a synthetic dopamine response `da_EVENT` for each event.

    readout: "rpe", "value", "mixture" (`value_share` of the value and the rest RPE), or the name of
        one of the rule's extras.
    snr: the variance of a subject's responses to an event over that of the added white noise.
    """
    if not isinstance(sim, Simulation):
        raise TypeError(f"record takes the result of simulate; got {type(sim).__name__}.")
    if not snr > 0:
        raise ValueError(f"snr must be positive; got {snr}.")
    tape, _, outputs = sim.played
    names = [name for name in outputs if name != "log_p"]
    matrix, rng = readout_matrix(readout, names), np.random.default_rng(rng)
    mix = np.array([1, value_share - 1])[: len(matrix)] @ matrix
    subject, signals = sim.row_subjects(), {}
    for event in events or sim.task.recorded_events or sim.task.events:
        steps = steps_at(sim.task, tape, event)
        clean: Any = sum(mix[k] * outputs[names[k]][steps] for k in np.flatnonzero(mix))
        rows, column = tape.row[steps], np.full(len(subject), np.nan)
        column[rows] = with_noise(clean, subject[rows], snr, rng)
        signals[f"da_{event}"] = pd.Series(column, copy=False)
    return sim.trials.assign(**signals)
