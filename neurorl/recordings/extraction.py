"""Reduce a recording to one response for each trial and event."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import as_names
from neurorl.data.windows import JUST_BEFORE
from neurorl.recordings import clock
from neurorl.recordings.alignment import Window, checked_window, window_means
from neurorl.recordings.events import read_events
from neurorl.recordings.sources import Source
from neurorl.recordings.stream import Stream, as_stream
from neurorl.recordings.trials import gather, note_rare_kinds

_LONGEST_WINDOW, _SHORTEST_WINDOW = 1.0, 0.1  # of those chosen by default, in seconds
_JUST_BEFORE, _CLOSE = np.array(JUST_BEFORE), 1.5  # seconds
_JUMP, _FEWEST_EVENTS, _PRECISE = 0.4, 40, 0.15  # seconds, a count, a relative error


def responses(
    recording: Source,
    events: Source,
    window: Window | None = None,
    *,
    baseline: Window | None = (-1.0, 0.0),
    decay: float | None = None,
    trial_start: Collection[str] = (),
    skip_incomplete: bool = False,
) -> pd.DataFrame:
    """A row for each trial, with `EVENT_time` and the response `da_EVENT` for each kind of event.

    A response is the mean in `window` after its event, less the mean in `baseline` before the
    trial's first event: a baseline just before the outcome would hold the cue's response, and
    subtracting that fakes a prediction error. `.attrs["windows"]` has the windows that were used.

    Parameters
    ----------
    recording : path or table
        Cleaned photometry, or spikes.
    events : path or table
        Whatever `read_events` takes or gives. Its other columns reach the result.
    window : Window, optional
        By default the first second, cut short where the trial's next event comes sooner.
    baseline : Window, optional
        From and until, in seconds after the trial's first event.
    decay : float, optional
        The sensor's, in seconds. What is left of earlier responses just before a later event is
        carried forward at this rate, and subtracted. By default it is estimated where a trial's
        events are under 1.5 s apart, and `.attrs["decay"]` has it; 0 turns this off.
    trial_start : Collection
        The events that start a trial, if there is no column `trial`; by default the kind that comes
        first, and its alternatives.
    skip_incomplete : bool
        Give an empty response, not an error, where a window is outside or meets a gap.

    Returns
    -------
    DataFrame
        A table of trials, for `fit`.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    >>> trials = nrl.recordings.responses(cleaned, events)
    """
    stream, table = as_stream(recording), read_events(events)
    note_rare_kinds(table)
    return by_trial(stream, table, window, baseline, decay, trial_start, skip_incomplete)


def by_trial(
    stream: Stream,
    table: pd.DataFrame,
    window: Window | None,
    baseline: Window | None,
    decay: float | None,
    trial_start: Collection[str],
    skip_incomplete: bool,
) -> pd.DataFrame:
    """`responses`, for a recording and events that have been read."""
    clock.require_same_clock(table["time"].dropna().to_numpy(), stream.start, stream.stop)
    trials, times = gather(table, as_names(trial_start))
    onsets = times.min(axis=1)
    if window is None and (pace := onsets.sort_values().diff().median()) < _LONGEST_WINDOW:
        raise ValueError(
            f"Trials start every {pace:.3g} s, so their responses would overlap. Check that times "
            "are in seconds, not another unit; if they are, name a window."
        )
    follows_event = window is None or window[0] >= 0
    if decay and not (decay > 0 and follows_event):
        raise ValueError(f"decay must be positive, and the window after its event; got {decay}.")
    if decay is None and follows_event and not stream.spiking and (wait := _wait(times)) < _CLOSE:
        decay = _estimated_decay(stream, times, wait)

    def mean(name: str, at: pd.Series, edges: np.ndarray) -> np.ndarray:
        return window_means(stream, name, at.to_numpy(), edges, edges, skip_incomplete)[:, 0]

    windows = {
        kind: checked_window("window", _default_window(times, kind) if window is None else window)
        for kind in times
    }
    amplitudes = {kind: mean(repr(kind), at, windows[kind]) for kind, at in times.items()}
    level = (
        0
        if baseline is None
        else mean("a trial's start", onsets, checked_window("baseline", baseline))
    )
    for kind, at in times.items():
        amplitudes[kind] -= level
        if decay:
            later = at > onsets
            left = mean(repr(kind), at.where(later), _JUST_BEFORE) - level
            amplitudes[kind] -= np.where(later, tail_share(windows[kind], decay) * left, 0)
    result = trials.assign(
        **times.add_suffix("_time"), **{f"da_{k}": x for k, x in amplitudes.items()}
    )
    result.attrs["windows"] = {kind: tuple(edges.tolist()) for kind, edges in windows.items()}
    result.attrs["decay"] = decay or 0.0
    return result


def tail_share(window: np.ndarray, decay: float) -> float:
    """How much of the level just before an event the sensor carries into its window."""
    return _mean_of_decay(window, decay) / _mean_of_decay(_JUST_BEFORE, decay)


def _mean_of_decay(window: np.ndarray, decay: float) -> float:
    return -decay * np.diff(np.exp(-window / decay)).item() / np.ptp(window)


def _wait(times: pd.DataFrame) -> float:
    """The typical time between two events of a trial."""
    waits = np.diff(np.sort(times.to_numpy(), axis=1)).ravel()
    return np.nanmedian(waits) if np.isfinite(waits).any() else np.inf


def _estimated_decay(stream: Stream, times: pd.DataFrame, wait: float) -> float:
    """From how each event's own jump dies away, since a prediction error has no mean to go by."""
    from neurorl.recordings.encoding import encode  # it loads numba, which little else here needs

    events = times.melt(var_name="event", value_name="time").dropna().sort_values("time")
    after, before = (
        window_means(stream, "", events["time"].to_numpy(), edges, edges, skip=True)[:, 0]
        for edges in (np.array([0, min(wait, _JUMP)]), _JUST_BEFORE)
    )
    events = events.assign(jump=after - before).dropna()
    if len(events) >= _FEWEST_EVENTS and events["jump"].std() > 1e-9 * events["jump"].abs().max():
        encoding = encode(stream, events, "jump")
        decay = encoding.params["decay"]
        if encoding.r2 > 0 and decay.stderr and decay.stderr < _PRECISE * decay.value:
            return decay.value
    warnings.warn(
        f"A trial's events are {wait:.2g} s apart, so the sensor may carry one response into the "
        "next, and this recording does not show its decay clearly enough to remove that. Give it "
        "with --decay SECONDS, or decay= in responses.",
        stacklevel=3,
    )
    return 0.0


def _default_window(times: pd.DataFrame, kind: Any) -> Window:
    later = times.sub(times[kind], axis=0)
    soonest = later[later > 0].min(axis=1).fillna(_LONGEST_WINDOW)[times[kind].notna()]
    end = np.nan_to_num(soonest.quantile(0.05), nan=_LONGEST_WINDOW)
    return 0.0, float(np.clip(round(end, 2), _SHORTEST_WINDOW, _LONGEST_WINDOW))
