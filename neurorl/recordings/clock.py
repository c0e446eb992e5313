"""Timestamps: their unit, their gaps, and whether events are on the same clock."""

import numpy as np
import pandas as pd

from neurorl._checks import require_known, rows_of
from neurorl.data.columns import numbers_of

PER_SECOND = {"s": 1.0, "ds": 10.0, "cs": 100.0, "ms": 1e3, "us": 1e6, "min": 1 / 60}
SLOWEST_STEP, LONGEST_RECORDING = 0.5, 48 * 3600.0  # seconds
_NAME_THE_UNIT = "Name the unit with --{0}-unit, or time_unit= in read_{1}"
_OF_RECORDING = _NAME_THE_UNIT.format("time", "signal")
_OF_EVENTS = _NAME_THE_UNIT.format("event", "events")


def seconds(times: pd.Series, unit: str) -> np.ndarray:
    per_second = PER_SECOND[require_known("time unit", unit, PER_SECOND)]
    return numbers_of(times) if per_second == 1 else numbers_of(times) / per_second


def require_sampled(name: str, values: pd.Series, time: np.ndarray) -> None:
    """A channel's timestamps must rise, at a pace that makes sense in seconds."""
    if len(time) < 2:
        raise ValueError(f"The {name} has {len(time)} samples. Check that its column is filled.")
    steps = np.diff(time)
    if (stuck := steps <= 0).any():
        first = int(stuck.argmax())
        raise ValueError(
            f"The {name}'s time goes from {time[first]:.10g} to {time[first + 1]:.10g} s, and "
            f"fails to rise in {rows_of(values, np.append(False, stuck))}. Give one session at a "
            "time, in order, with timestamps that are not rounded."
        )
    if (step := typical_step(time)) > SLOWEST_STEP:
        raise ValueError(
            f"The {name}'s samples are {step:.3g} s apart, too slow for photometry, so its times "
            f"are probably milliseconds or sample numbers, not seconds. {_OF_RECORDING}."
        )
    require_one_session(time[-1] - time[0])


def require_one_session(duration: float) -> None:
    if duration > LONGEST_RECORDING:
        raise ValueError(
            f"The recording lasts {duration / 3600:,.0f} hours and the limit is 48, so its times "
            f"are probably milliseconds or microseconds, not seconds. {_OF_RECORDING}."
        )


def typical_step(time: np.ndarray) -> float:
    at = np.arange(0, len(time) - 1, len(time) // 10_000 | 1)
    return float(np.median(time[at + 1] - time[at]))


def longest_pause(time: np.ndarray) -> float:
    """A dropped frame or two is bridged; anything longer is a gap."""
    return max(0.1, 3.5 * typical_step(time))


def gaps_in(time: np.ndarray, longest: float) -> np.ndarray:
    """The last time before and the first after each gap, as rows."""
    before = np.flatnonzero(np.diff(time) > longest)
    return np.column_stack([time[before], time[before + 1]])


def touches(gaps: np.ndarray, begin: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether each interval overlaps any gap. Gaps may overlap each other."""
    opened = np.searchsorted(np.sort(gaps[:, 0]), end, "left")
    return opened > np.searchsorted(np.sort(gaps[:, 1]), begin, "right")


def require_same_clock(events: np.ndarray, start: float, stop: float) -> None:
    """Refuse events that would suit the recording far better in another unit, or in none."""
    inside = (events >= start) & (events <= stop)
    ranges = (
        f"The events run from {events.min():.6g} to {events.max():.6g} and the recording from "
        f"{start:.6g} to {stop:.6g} s"
    )
    # Events that are squeezed into the recording's first moments are all inside it.
    if inside.mean() < 0.5 or len(events) >= 10:
        for factor, least_share, guess in [
            (1e-3, 0.1, f"the events are probably in milliseconds. {_OF_EVENTS}"),
            (1e-6, 0.1, f"the events are probably in microseconds. {_OF_EVENTS}"),
            (1e3, 0.1, f"the recording is probably in milliseconds. {_OF_RECORDING}"),
            (60, 0.5, f"the events are probably in minutes. {_OF_EVENTS}"),
            (1 / 60, 0.5, f"the recording is probably in minutes. {_OF_RECORDING}"),
        ]:
            first, last = factor * events.min(), factor * events.max()
            if start <= first and last <= stop and last - first > least_share * (stop - start):
                raise ValueError(f"{ranges}, so the clocks' units differ: {guess}.")
    if not inside.any():
        raise ValueError(
            f"{ranges}, so every event is outside the recording. Check that both are of one "
            "session and use the same clock, in seconds."
        )
