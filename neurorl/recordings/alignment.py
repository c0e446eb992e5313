"""Cut a recording at events, by timestamps, into arrays of trials x times."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurorl._checks import listing, require_known
from neurorl.recordings import clock
from neurorl.recordings.events import read_events, times_of
from neurorl.recordings.sources import Source, format_of
from neurorl.recordings.stream import Stream, as_stream

Window = tuple[float, float]
MAX_CELLS = 100_000_000


def checked_window(name: str, window: Sequence[float]) -> np.ndarray:
    edges = np.asarray(window, float)
    if edges.shape != (2,) or not (np.isfinite(edges).all() and edges[0] < edges[1]):
        raise ValueError(f"{name} must be (from, to) in seconds, with from < to; got {window}.")
    return edges


def window_means(
    stream: Stream, name: str, times: np.ndarray, edges: np.ndarray, window: np.ndarray, skip: bool
) -> np.ndarray:
    """Events x bins, with an empty row for an event without a time or a whole window."""
    begin, end = times + window[0], times + window[1]
    if not skip:
        stream.require_covered(name, times, begin, end)
    covered = stream.covers(begin, end)
    averages = np.full((len(times), len(edges) - 1), np.nan)
    averages[covered] = stream.means(times[covered, None] + edges)
    return averages


def align(
    recording: Source,
    events: Source,
    window: Window = (-1.0, 3.0),
    *,
    event: str | None = None,
    step: float | None = None,
    baseline: Window | None = None,
    skip_incomplete: bool = False,
) -> pd.DataFrame:
    """A row for each event, and a column for each time from it, in seconds.

    Parameters
    ----------
    recording : path or table
        Cleaned photometry, or spikes (which give Hz, averaged over units).
    events : path or table
        Times, such as the column `outcome_time` of `responses`, whose empty cells give empty rows;
        or whatever `read_events` takes, with `event` naming one kind.
    window : Window
        From and until, in seconds after each event.
    event : str, optional
        The kind of event to align to.
    step : float, optional
        Each cell is the mean over this long; by default one sample, but at least 0.01 s, and 0.05 s
        for spikes.
    baseline : Window, optional
        A window whose mean is subtracted from each row.
    skip_incomplete : bool
        Give an empty row, not an error, where a window is outside or meets a gap.

    Returns
    -------
    DataFrame
        Events x times.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    >>> traces = nrl.recordings.align(cleaned, events, (-1, 2), event="outcome")
    """
    stream, limits = as_stream(recording), checked_window("window", window)
    times = _times_of_one_kind(events, event)
    name, at = repr(times.name) if times.name else "the events", times.to_numpy(float)
    if np.isfinite(at).any():
        clock.require_same_clock(at[np.isfinite(at)], stream.start, stream.stop)
    step = stream.step if step is None else step
    if not 0 < step <= np.ptp(limits):
        raise ValueError(f"step must be positive and no longer than the window; got {step}.")
    first, last = np.ceil(limits[0] / step - 1e-9), np.floor(limits[1] / step + 1e-9)
    if (n_cells := (last - first + 1) * len(at)) > MAX_CELLS:
        raise ValueError(
            f"That makes {n_cells:,.0f} cells, and the limit is {MAX_CELLS:,}. Check that the "
            "window is in seconds, or take a longer step."
        )
    edges = (np.arange(first, last + 2) - 0.5) * step
    traces = window_means(stream, name, at, edges, limits, skip_incomplete)
    if baseline is not None:
        before = checked_window("baseline", baseline)
        traces -= window_means(stream, name, at, before, before, skip_incomplete)
    lags = pd.Index(np.round(np.arange(first, last + 1) * step, 9) + 0.0, name="time")
    return pd.DataFrame(traces, times.index, lags, copy=False)


def _times_of_one_kind(events: Source, event: str | None) -> pd.Series:
    if isinstance(events, pd.Series):
        return events
    if not isinstance(events, pd.DataFrame | dict) and format_of(events) in ("", "Ts", "Tsd"):
        return pd.Series(times_of(events))
    table = read_events(events)
    kinds = table["event"].unique()
    if event is None and len(kinds) > 1:
        raise ValueError(f"Say with event= which kind to align to: {listing(kinds)}.")
    event = require_known("event", event or kinds[0], kinds)
    return table["time"][table["event"] == event].rename(event)
