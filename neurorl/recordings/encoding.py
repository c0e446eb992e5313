"""An encoding model: overlapping events, each seen through the sensor's kinetics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import lmfit
import numpy as np
import pandas as pd

from neurorl._checks import as_names, listing
from neurorl._display import Displayable
from neurorl.observations.sensor import (
    BOUNDS,
    BinnedSession,
    EventRegression,
    Kinetics,
    as_parameters,
)
from neurorl.recordings import clock
from neurorl.recordings.events import read_events
from neurorl.recordings.sessions import columns_of
from neurorl.recordings.sources import Source
from neurorl.recordings.stream import as_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEAN = "(mean)"
_LEAST_EXPLAINED = 200  # in variances of one bin: well beyond what slow noise gives by chance
_N_FOLDS, _BLOCK = 5, 30.0  # each block of so many seconds has its own offset


@dataclass(frozen=True, repr=False)
class Encoding(Displayable):
    """What `encode` found.

    Attributes
    ----------
    kinetics : Kinetics
        The sensor's `rise`, `decay` and `latency` in seconds; `params` has them for lmfit.
    weights : DataFrame
        `event`, `regressor`, `weight` (the response's peak, in the signal's units) and `se`.
    r2 : float
        The share of variance explained in held-out data, beyond the drift.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> kinetics = nrl.recordings.encode(nrl.recordings.preprocess(raw), events).kinetics
    """

    kinetics: Kinetics
    params: lmfit.Parameters
    weights: pd.DataFrame
    r2: float
    notes: list[str]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each event's fitted response, and how each regressor changes it."""
        from neurorl.plots.recordings import plot_kernels

        return plot_kernels(self, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        times = [
            f"{name} {x.value:.3f}" + (f" ± {x.stderr:.3f}" if x.stderr else "") + " s"
            for name, x in self.params.items()
        ]
        heading = f"{', '.join(times)}; held-out R² {self.r2:.3f}"
        return "\n".join([heading, *self.notes]), [self.weights]


def encode(
    recording: Source | list[Source],
    events: Source | list[Source],
    regressors: str | Sequence[str] = (),
    *,
    step: float = 0.05,
) -> Encoding:
    """Fit y(t) = Σ over events of (k + Σ m·regressor)·h(t − event) + drift, to one animal.

    Each kind of event has its own k and m, and all share h. Standard errors and R² come from five
    refits, each without a fifth of the sessions, or of the time where there are fewer than five.

    Parameters
    ----------
    recording, events : path or table or list
        One session's, or a list of each. Bins that meet a gap are left out.
    regressors : str or list
        Columns of the events, such as a replay's `rpe`. An empty cell counts as the mean.
    step : float
        The width of a bin, in seconds.

    Returns
    -------
    Encoding
        The sensor's kinetics, and each event's weights.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    >>> encoding = nrl.recordings.encode(cleaned, events)
    """
    names = as_names(regressors)
    recordings, events = (
        (recording, events) if isinstance(recording, list) else ([recording], [events])
    )
    if not isinstance(events, list) or not 0 < len(recordings) == len(events):
        raise ValueError("Give a list of recordings a list of events, one table for each.")
    if not 0.001 <= step <= 1:
        raise ValueError(f"step must be from 0.001 to 1 s; got {step}.")
    tables = [read_events(x).dropna(subset="time") for x in events]
    terms, sizes = _terms(pd.concat(tables), names)
    parts = np.split(sizes, np.cumsum([len(x) for x in tables])[:-1])
    sessions = [_session(*each, step) for each in zip(recordings, tables, parts, strict=True)]
    regression = EventRegression(sessions)
    y = regression.y
    fold = np.arange(len(y)) * _N_FOLDS // len(y)
    if len(sessions) >= _N_FOLDS:
        fold = np.repeat(np.arange(len(sessions)) % _N_FOLDS, [len(x.signal) for x in sessions])

    kinetics = regression.search()
    estimates, missed = [], 0.0
    for k in range(_N_FOLDS):
        refitted = regression.search(kinetics, fold != k)
        weights, residuals = regression.solve(refitted, fold != k)
        estimates.append([*refitted, *weights])
        missed += np.sum(residuals[fold == k] ** 2)
    errors = np.std(estimates, axis=0) * np.sqrt(_N_FOLDS - 1)  # the jackknife
    weights_table = terms.assign(weight=regression.solve(kinetics)[0], se=errors[3:])
    return _result(kinetics, errors[:3], weights_table, 1 - missed / (y @ y))


def mean_kinetics(
    recording: Source, events: pd.DataFrame, further: tuple[np.ndarray, np.ndarray]
) -> Kinetics | None:
    """From each kind's mean response, beside the times and sizes of some `further` pulses.

    There are no errors. None if the events show no clear response.
    """
    session = _session(recording, events, _terms(events, [])[1], step=0.1)
    regression = EventRegression([session.beside(*further)])
    if not regression.y.any():
        return None
    kinetics = regression.search()
    explained = 1 - np.sum(regression.solve(kinetics)[1] ** 2) / np.sum(regression.y**2)
    is_clear = (
        explained * len(regression.y) > _LEAST_EXPLAINED
        and kinetics.decay < 0.99 * BOUNDS["decay"][1]
    )
    return kinetics if is_clear else None


def _terms(events: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """For each kind of event a column of ones, and one for each regressor that varies there."""
    values, terms = columns_of(events, names) if names else np.zeros((len(events), 0)), {}
    for kind in events["event"].unique():
        own = terms[kind, MEAN] = (events["event"] == kind).to_numpy()
        for name, column in zip(names, values.T, strict=True):
            known = own & np.isfinite(column)
            if known.any() and np.ptp(column[known]) > 0:
                terms[kind, name] = np.where(known, column - column[known].mean(), 0)
    if constant := set(names) - {name for _, name in terms}:
        raise ValueError(f"The regressor {listing(sorted(constant))} varies at no kind of event.")
    sizes = np.column_stack(list(terms.values())).astype(float)
    if np.linalg.matrix_rank(sizes / np.linalg.norm(sizes, axis=0), tol=1e-7) < len(terms):
        raise ValueError(
            f"At some event, one of {listing(names)} follows from the others. Drop it."
        )
    return pd.DataFrame(list(terms), columns=["event", "regressor"]), sizes


def _session(
    recording: Source, events: pd.DataFrame, sizes: np.ndarray, step: float
) -> BinnedSession:
    stream, times = as_stream(recording), events["time"].to_numpy()
    clock.require_same_clock(times, stream.start, stream.stop)
    if (outside := (times < stream.start) | (times > stream.stop)).any():
        raise ValueError(
            f"{outside.sum():,} of {len(times):,} events are outside the recording "
            f"({stream.start:.6g} to {stream.stop:.6g} s); the first is at {times[outside][0]:.6g} "
            "s. Check that both use the same clock, in seconds, or drop those events."
        )
    edges = np.arange(max(stream.start, times.min() - 10), min(stream.stop, times.max() + 10), step)
    grid, seen = edges[1:], np.flatnonzero(stream.covers(edges[:-1], edges[1:]))
    block = (grid[seen] - edges[0]) // _BLOCK
    return BinnedSession(grid, seen, stream.means(edges)[seen], block, times, sizes)


def _result(kinetics: Kinetics, errors: np.ndarray, weights: pd.DataFrame, r2: float) -> Encoding:
    params, notes = as_parameters(kinetics), []
    for (name, parameter), error in zip(params.items(), errors, strict=True):
        if np.isclose(parameter.value, BOUNDS[name], rtol=0.01, atol=1e-4).any():
            if parameter.value > 1e-4:
                notes.append(f"{name} is at a bound of its search.")
        else:
            parameter.stderr = error
    if r2 <= 0:
        notes.append("The events predict nothing in held-out data, so the kinetics mean nothing.")
    return Encoding(kinetics, params, weights, r2, notes)
