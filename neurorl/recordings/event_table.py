"""A recording as a table for the task `events`: a response to each event, or the whole trace."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from neurorl.data.columns import numbers_of
from neurorl.data.event_stream import delays_shown, waiting_pulses
from neurorl.data.windows import WINDOW_COLUMNS
from neurorl.observations.sensor import Kinetics
from neurorl.recordings import clock
from neurorl.recordings.alignment import Window, checked_window
from neurorl.recordings.encoding import mean_kinetics
from neurorl.recordings.events import read_events
from neurorl.recordings.extraction import by_trial, tail_share
from neurorl.recordings.sources import Source
from neurorl.recordings.stream import RESPONSE, Stream, as_stream

_CLOSE = 2.5  # seconds, within which the last response has not died away
_LONGEST_DELAY = 10.0  # seconds from a cue to a reward that shares its baseline
_LONGEST_RUN = 20  # of events that share a baseline
_INSTANT = Kinetics(0.005, 0.02)  # stands in for a sensor that the recording does not show
_TICK = 0.2  # seconds between the moments at which a reward is seen not to have come
_MARGIN = 10.0  # seconds of a trace before the first event and after the last


def _in_order(events: Source) -> pd.DataFrame:
    table = read_events(events).dropna(subset="time")
    return table.sort_values("time", kind="stable", ignore_index=True)


def _runs(events: pd.DataFrame, joins_last: pd.Series) -> pd.DataFrame:
    """Runs of events as the trials of `responses`, in which an event is named by its place."""
    place = events.groupby((~joins_last).cumsum()).cumcount() % _LONGEST_RUN
    return pd.DataFrame({"trial": (place == 0).cumsum(), "event": place, "time": events["time"]})


def _kinetics(stream: Stream, table: pd.DataFrame, paid: pd.Series) -> Kinetics | None:
    time, (kind, kinds) = table["time"].to_numpy(), pd.factorize(table["event"])
    clock.require_same_clock(time, stream.start, stream.stop)
    events = table[["time", "event"]].assign(reward=1.0 * paid)
    delays = delays_shown(events, list(kinds), _TICK)
    waiting = waiting_pulses(time, kind, paid.to_numpy(), delays, _TICK)
    return mean_kinetics(stream, events[events["time"].between(stream.start, stream.stop)], waiting)


def _decay(kinetics: Kinetics | None) -> float:
    if kinetics:
        return kinetics.decay
    warnings.warn(
        "The sensor may carry one response into the next, and this recording does not show its "
        "decay clearly enough to remove that. Give it with --decay SECONDS, or decay=.",
        stacklevel=3,
    )
    return 0.0


def _how_measured(
    runs: pd.DataFrame, window: np.ndarray, baseline: Window | None, decay: float, sensor: Kinetics
) -> dict[str, Any]:
    """The `WINDOW_COLUMNS`. A decay that was used stands for the sensor's."""
    to_first = runs.groupby("trial")["time"].transform("first") - runs["time"]
    spans = [*window, *((to_first + edge).round(6) for edge in baseline or (np.nan, np.nan))]
    share = (to_first < 0) * (tail_share(window, decay) if decay else 0.0)
    if decay and decay != sensor.decay:
        sensor = Kinetics(min(sensor.rise, decay / 2), decay, sensor.latency)
    return dict(zip(WINDOW_COLUMNS, [*spans, share, *sensor], strict=True))


def event_responses(
    recording: Source,
    events: Source,
    window: Window | None = None,
    *,
    baseline: Window | None = (-1.0, 0.0),
    decay: float | None = None,
    skip_incomplete: bool = False,
) -> pd.DataFrame:
    """The events in order of time, with the response to each in `da_all`. There are no trials.

    Events under 2.5 s apart share the baseline before the first of them, as a trial's do in
    `responses`. So does a reward within 10 s of a cue, since the level just before it may hold a
    ramp. A response whose window holds another event is left empty. That event still teaches.

    Parameters
    ----------
    recording : path or table
        Cleaned photometry, or spikes.
    events : path or table
        Whatever `read_events` takes or gives. Its other columns reach the result.
    window : Window, optional
        The same for every kind. By default it is the first second, cut short where some kind is
        usually followed sooner.
    decay : float, optional
        The sensor's, in seconds. What is left just before a later event of a run is carried forward
        at this rate, and subtracted. By default it is estimated from the mean responses.
    baseline, skip_incomplete
        As in `responses`.

    Returns
    -------
    DataFrame
        A table for `fit`, with `task="events"` and `signals={"da_all": "all"}`. Its last eight
        columns say how each response was measured, so that TD can be seen in the same way.

    Examples
    --------
    >>> sim = nrl.simulate("events", "anccr", n_trials=20, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> table = nrl.recordings.event_responses(nrl.recordings.preprocess(raw), events)
    """
    recording, table = as_stream(recording), _in_order(events)
    since, until = table["time"].diff().fillna(np.inf), -table["time"].diff(-1).fillna(-np.inf)
    if window is None:
        usual = until[until > 0].clip(upper=2.0).groupby(table["event"]).median().min()
        window = (0.0, float(np.clip(np.floor(19 * usual) / 20, 0.1, 1.0)) if usual < 1.05 else 1.0)
    edges = checked_window("window", window)
    paid = numbers_of(table["reward"]) if "reward" in table else table["event"] == "reward"
    paid = pd.Series(np.nan_to_num(paid) != 0)
    is_cued = paid & ~paid.shift(fill_value=True) & (since < _LONGEST_DELAY)
    runs = _runs(table, (since < _CLOSE) | is_cued)
    place, kinetics = runs["event"], _kinetics(recording, table, paid)
    if decay is None and place.any() and window[0] >= 0 and not recording.spiking:
        decay = _decay(kinetics)
    by_run = by_trial(recording, runs, window, baseline, decay, (), skip_incomplete)
    amplitudes = by_run[[f"da_{k}" for k in range(place.max() + 1)]].to_numpy()
    alone = (until >= edges[1]) & (since > 0)
    table[RESPONSE] = np.where(alone, amplitudes[runs["trial"] - 1, place], np.nan)
    measured = _how_measured(runs, edges, baseline, by_run.attrs["decay"], kinetics or _INSTANT)
    table = table.assign(**measured)
    table.attrs = {
        "windows": dict.fromkeys(table["event"].unique(), tuple(window)),
        "decay": by_run.attrs["decay"],
    }
    return table


def with_trace(
    recording: Source, events: Source, *, step: float = 0.1, column: str = "dff"
) -> pd.DataFrame:
    """One session's events, and between them a row for each sample of its trace.

    Parameters
    ----------
    recording : path or table
        Cleaned photometry, or spikes. Bins that meet a gap are left out.
    events : path or table
        Whatever `read_events` takes or gives. The samples take its `subject` and `session`.
    step : float
        Each sample is the mean over so many seconds, up to its `time`.
    column : str
        The name of the samples' column.

    Returns
    -------
    DataFrame
        A table for `fit`, with `task="events"` and `signals={column: "trace"}`.

    Examples
    --------
    >>> sim = nrl.simulate("events", "anccr", n_trials=20, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> table = nrl.recordings.with_trace(nrl.recordings.preprocess(raw), events)
    """
    if not 0.01 <= step <= 1:
        raise ValueError(f"step must be from 0.01 to 1 s; got {step}.")
    stream, table = as_stream(recording), _in_order(events)
    times = table["time"].to_numpy()
    clock.require_same_clock(times, stream.start, stream.stop)
    start, stop = max(stream.start, times[0] - _MARGIN), min(stream.stop, times[-1] + _MARGIN)
    edges = step * np.arange(np.ceil(start / step), np.floor(stop / step) + 1)
    samples = pd.DataFrame({"time": edges[1:].round(9), column: stream.means(edges)})
    for name in table.columns.intersection(["subject", "session"]):
        if table[name].nunique() > 1:
            raise ValueError(f"The events are of more than one {name}. Give this recording's.")
        samples[name] = table[name].iloc[0]
    joined = pd.concat([table, samples[stream.covers(edges[:-1], edges[1:])]])
    joined = joined.drop(columns=["trial", "step"], errors="ignore")  # which no sample has
    return joined.sort_values("time", kind="stable", ignore_index=True)
