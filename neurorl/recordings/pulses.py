"""TTL lines: their pulses as events, and as the link between two clocks."""

import numpy as np
import pandas as pd

from neurorl._checks import source_of
from neurorl.io.names import is_usual
from neurorl.io.understood import say
from neurorl.recordings.clock import typical_step

_FEWEST_SAMPLES, _FEWEST_PULSES = 10, 3
_JITTER = 0.1  # seconds between a pulse on one clock and on the other, at most


def is_line(values: pd.Series) -> bool:
    """Whether a column keeps to two levels, as a digital line or its voltage does."""
    if not pd.api.types.is_numeric_dtype(values) or not (values := values.dropna()).size:
        return False
    low, high = float(values.min()), float(values.max())
    if len(values) < _FEWEST_SAMPLES or low == high:
        return bool(values.isin([0, 1]).all())
    return values.between(low + (high - low) / 5, high - (high - low) / 5).mean() < 0.02


def lines_of(table: pd.DataFrame) -> list[str]:
    """The columns that are plainly lines: in a log of edges, or where the rows are samples."""
    others = [x for x in table if x != "time" and is_line(table[x]) and table[x].nunique() > 1]
    if edges := [x for x in others if _is_log_of_edges(table[x])]:
        return edges
    time = table["time"].to_numpy()
    if len(time) < 1000 or time.dtype.kind not in "if":
        return []
    is_even = np.mean(np.abs(np.diff(time) - (step := typical_step(time))) < step / 5) > 0.95
    return [x for x in others if is_even and (table[x].diff() != 0).mean() < 0.2]


def _is_log_of_edges(values: pd.Series) -> bool:
    is_named = is_usual(values.name, "value|level|high|edge|ttl")
    return is_named and (values.astype(float).diff() != 0).mean() > 0.9


def rising_edges(time: pd.Series, line: pd.Series) -> pd.Series:
    """A line that is high at its first sample rose before the recording, at an unknown time."""
    time, line = time[line.notna()], line.dropna().astype(float)
    is_high = (line > (line.min() + line.max()) / 2).to_numpy()
    if _is_log_of_edges(line):
        return time[is_high]
    if is_high.mean() > 0.8:
        say(
            f"{source_of(line)}{line.name} is mostly high; `1 - LINE` would give its falling edges."
        )
    return time[is_high & ~np.append(True, is_high[:-1])]


def clock_map(theirs: np.ndarray, ours: np.ndarray) -> np.polynomial.Polynomial:
    """The straight line that takes pulses on their clock to the same pulses on ours.

    Either side may lack pulses. The offset must then be plain from their uneven spacing.
    """
    theirs, ours = np.sort(theirs), np.sort(ours)
    if min(len(theirs), len(ours)) < _FEWEST_PULSES:
        raise ValueError(
            f"Linking the clocks takes {_FEWEST_PULSES} pulses; the events have {len(theirs)} and "
            f"the recording {len(ours)}."
        )
    # A few pulses, too close together for the clocks to drift apart, give each candidate offset.
    some = theirs[max(len(theirs) // 2 - 10, 0) :][:20]
    offsets = (ours[:, None] - some[:: max(len(some) // 4, 1)]).ravel()
    hits = (np.abs(_to_nearest(some + offsets[:, None], ours)) < _JITTER).sum(axis=1)
    best = offsets[hits == hits.max()]
    if np.ptp(best) > 2 * _JITTER:
        if len(theirs) != len(ours):
            raise ValueError(
                f"The events have {len(theirs):,} pulses and the recording {len(ours):,}, and "
                "their spacing does not show which are the same. Check that both are of one "
                "session, and in seconds."
            )
        best = ours[[len(ours) // 2]] - theirs[len(theirs) // 2]
    line = np.polynomial.Polynomial([best[0], 1])
    for _ in range(8):  # each fit reaches further from the middle
        error = _to_nearest(line(theirs), ours)
        matched = np.abs(error) < _JITTER
        if matched.sum() >= _FEWEST_PULSES:
            line = line.fit(theirs[matched], (line(theirs) + error)[matched], 1).convert()
    overlap = (line(theirs) > ours[0] - _JITTER) & (line(theirs) < ours[-1] + _JITTER)
    if matched.sum() < max(0.8 * overlap.sum(), min(len(theirs), len(ours)) / 2, _FEWEST_PULSES):
        raise ValueError(
            f"Only {matched.sum():,} of the events' {len(theirs):,} pulses match the recording's. "
            "Check that both are of one session, and in seconds."
        )
    say(
        f"The clocks are linked by {matched.sum():,} pulses: the recording's is "
        f"{line(theirs[0]) - theirs[0]:+.3f} s from the events', and the worst pulse is off by "
        f"{1000 * np.abs(error[matched]).max():.0f} ms."
    )
    return line


def _to_nearest(times: np.ndarray, pulses: np.ndarray) -> np.ndarray:
    """From each time to the pulse nearest to it."""
    return pulses[np.searchsorted((pulses[1:] + pulses[:-1]) / 2, times)] - times
