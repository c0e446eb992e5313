"""Synthetic responses, one for each event: a readout plus white noise."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Seed
from neurorl.data.tables import steps_at
from neurorl.observations.readouts import readout_matrix
from neurorl.simulation.simulate import Simulation


def record(
    sim: Simulation,
    readout: str = "rpe",
    snr: float = 1.0,
    *,
    events: Sequence[str] | None = None,
    value_share: float = 0.5,
    rng: Seed = None,
) -> pd.DataFrame:
    """A simulation's trials, with a synthetic dopamine response `da_EVENT` for each event.

    Parameters
    ----------
    sim : Simulation
        From `simulate`.
    readout : str
        "rpe", "value", "mixture" (`value_share` of the value and the rest RPE), or the name of one
        of the rule's extras.
    snr : float
        The variance of a subject's responses to an event over that of the added white noise.
    events : list, optional
        The events to record; by default the task's own.
    value_share : float
        Of a "mixture".
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        The trials, with the new columns.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> list(trials.columns[-2:])
    ['da_cue', 'da_outcome']
    """
    if not isinstance(sim, Simulation):
        raise TypeError(f"record takes the result of simulate; got {type(sim).__name__}.")
    if not snr > 0:
        raise ValueError(f"snr must be positive; got {snr}.")
    tape, _, outputs = sim.played
    clean, rng = readout_of(outputs, readout, value_share), np.random.default_rng(rng)
    subject, signals = sim.row_subjects(), {}
    for event in events or sim.task.recorded_events or sim.task.events:
        steps = steps_at(sim.task, tape, event)
        rows, column = tape.row[steps], np.full(len(subject), np.nan)
        column[rows] = with_noise(clean[steps], subject[rows], snr, rng)
        signals[f"da_{event}"] = pd.Series(column, copy=False)
    return sim.trials.assign(**signals)


def readout_of(outputs: Mapping[str, np.ndarray], readout: str, value_share: float = 0.5) -> Any:
    """At each step, from the rule's outputs."""
    names = [name for name in outputs if name != "log_p"]
    matrix = readout_matrix(readout, names)
    mix = np.array([1, value_share - 1])[: len(matrix)] @ matrix
    return sum(mix[k] * outputs[names[k]] for k in np.flatnonzero(mix))


def with_noise(
    clean: np.ndarray, groups: np.ndarray, snr: float, rng: np.random.Generator
) -> np.ndarray:
    """`snr` is the ratio of the response's variance to the noise's, within each group.

    A response that does not vary has no scale, and gets noise of variance 1 / snr.
    """
    counts = np.maximum(np.bincount(groups), 1)
    mean = np.bincount(groups, clean) / counts
    variance = np.bincount(groups, (mean[groups] - clean) ** 2) / counts
    variance[variance <= 1e-20 * mean**2] = 1.0
    return rng.standard_normal(len(clean)) * np.sqrt(variance / snr)[groups] + clean
