"""Synthetic photometry and spikes, laid out in time from a table of per-event responses."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from neurorl._checks import Seed, require_count
from neurorl.observations.sensor import Kinetics

MAX_SAMPLES = 200_000_000
_MARGIN = 10.0  # seconds of recording before the first event and after the last
_FIRING = Kinetics(rise=0.04, decay=0.08, latency=0.05)
_FIRING_STEP = 0.005


class SyntheticSession(NamedTuple):
    """What a rig would have saved. `events` also has each trial's columns."""

    recording: pd.DataFrame
    events: pd.DataFrame


def _sessions(
    trials: pd.DataFrame, delay: Any, pause: Any, per_second: float, rng: np.random.Generator
) -> Iterator[tuple[pd.DataFrame, np.ndarray, np.ndarray]]:
    """Each session's events, the response to each, and a grid of times that holds them."""
    signals = (
        [x for x in trials if str(x).startswith("da_")] if isinstance(trials, pd.DataFrame) else []
    )
    if not signals:
        raise ValueError("Give a table with da_EVENT columns, such as record(sim, snr=math.inf).")
    if not (per_second > 0 and np.min([delay, pause]) > 0):
        raise ValueError(f"Rates and waits must be positive; got {per_second}, {delay}, {pause}.")
    keys = [name for name in ("subject", "session") if name in trials]
    sessions = trials.groupby(keys or np.zeros(len(trials)), sort=False)
    seconds = len(trials) * (np.mean(pause) + np.mean(delay) * (len(signals) - 1))
    if is_timed := {"time", "event"} <= set(trials.columns):
        seconds = sessions["time"].max().sum()
    if seconds * per_second > MAX_SAMPLES:
        raise ValueError(
            f"{seconds * per_second:,.0f} samples exceed the limit of {MAX_SAMPLES:,}. Make fewer."
        )
    for _, rows in sessions:
        sizes = rows[signals].to_numpy(float)
        if is_timed:
            first, last = rows["time"].min() - _MARGIN, rows["time"].max() + _MARGIN
            grid = np.arange(int(first * per_second), int(last * per_second)) / per_second
            yield rows.drop(columns=signals).reset_index(drop=True), np.nansum(sizes, axis=1), grid
            continue
        row, kind = np.nonzero(np.isfinite(sizes))
        opens = np.diff(row, prepend=-1) > 0
        shortest, longest = np.where(opens[:, None], pause, delay).T
        waits = rng.uniform(shortest, longest, len(row))
        events = rows.drop(columns=signals).iloc[row].reset_index(drop=True)
        events.insert(0, "event", np.array([name[3:] for name in signals])[kind])
        events.insert(0, "time", _MARGIN + np.cumsum(waits))
        grid = np.arange(int((waits.sum() + 2 * _MARGIN) * per_second)) / per_second
        yield events, sizes[row, kind], grid


def synthetic_photometry(
    trials: pd.DataFrame,
    *,
    rate: float = 50.0,
    rise: float = 0.05,
    decay: float = 0.5,
    gain: float = 0.05,
    bleaching: float = 0.3,
    motion: float = 0.02,
    noise: float = 0.01,
    delay: tuple[float, float] = (1.5, 2.5),
    pause: tuple[float, float] = (4.0, 8.0),
    rng: Seed = None,
) -> list[SyntheticSession]:
    """Raw `time, signal, control` and its events, for each session of a table from `record`.

    Parameters
    ----------
    trials : DataFrame
        A table with `da_EVENT` columns. One with `time` and `event` keeps its times, and a row of
        it without an event may hold a response too, such as TD's error at a tick.
    rate : float
        Samples a second.
    rise : float
        The sensor's time constant of rise, in seconds.
    decay : float
        And that of its decay.
    gain : float
        The peak ΔF/F of a response of 1.
    bleaching : float
        The share of the fluorescence that fades, with time constants of 3 and 30 minutes.
    motion, noise : float
        Standard deviations as shares of the fluorescence. Both channels move alike.
    delay, pause : tuple
        The range of seconds between a trial's events, and between trials.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    list
        For each session, its recording and its events.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    """
    rng, sensor, sessions = np.random.default_rng(rng), Kinetics(rise, decay).checked(), []
    for events, sizes, time in _sessions(trials, delay, pause, rate, rng):
        dopamine = sensor.respond(time, events["time"].to_numpy(), sizes[:, None])[:, 0]
        keep = np.exp(-1 / (0.3 * rate))
        shaking = motion * lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=len(time)))
        lit = time - time[0]
        faded = bleaching * (1 - 0.3 * np.exp(-lit / 180) - 0.7 * np.exp(-lit / 1800))
        signal = (1 - faded) * (1 + gain * dopamine + shaking) + rng.normal(0, noise, len(time))
        control = (1 - 0.8 * faded) * (1 + shaking) + rng.normal(0, noise, len(time))
        recording = pd.DataFrame({"time": time, "signal": signal, "control": 0.6 * control})
        sessions.append(SyntheticSession(recording, events.dropna(subset="event")))
    return sessions


def synthetic_spikes(
    trials: pd.DataFrame,
    *,
    n_units: int = 10,
    baseline: float = 5.0,
    gain: float = 20.0,
    delay: tuple[float, float] = (1.5, 2.5),
    pause: tuple[float, float] = (4.0, 8.0),
    rng: Seed = None,
) -> list[SyntheticSession]:
    """Poisson spikes as `unit, time` and their events, for each session of a table from `record`.

    A response of 1 raises each unit's rate from `baseline` by `gain` Hz, 0.1 s after the event. A
    rate cannot fall below 0, so the deeper negative errors are clipped.

    Parameters
    ----------
    trials : DataFrame
        A table with `da_EVENT` columns.
    n_units : int
        How many neurons.
    baseline : float
        Their resting rate, in Hz.
    gain : float
        In Hz, for a response of 1.
    delay : tuple
        The range of seconds between a trial's events.
    pause : tuple
        The range of seconds between trials.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    list
        For each session, its spikes and its events.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> spikes, events = nrl.recordings.synthetic_spikes(trials, rng=2)[0]
    """
    rng, sessions = np.random.default_rng(rng), []
    require_count("n_units", n_units)
    for events, sizes, time in _sessions(trials, delay, pause, 1 / _FIRING_STEP, rng):
        drive = _FIRING.respond(time, events["time"].to_numpy(), sizes[:, None])[:, 0]
        counts = rng.poisson(np.maximum(baseline + gain * drive, 0) * n_units * _FIRING_STEP)
        spikes = np.sort(np.repeat(time, counts) + rng.uniform(0, _FIRING_STEP, counts.sum()))
        units = rng.integers(n_units, size=len(spikes))
        recording = pd.DataFrame({"unit": units, "time": spikes})
        sessions.append(SyntheticSession(recording, events.dropna(subset="event")))
    return sessions
