"""Take noise, bleaching and motion out of photometry."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.signal import butter, sosfiltfilt

from neurorl._checks import listing, require_known
from neurorl._display import as_html
from neurorl.recordings import clock
from neurorl.recordings.bleaching import TRENDS
from neurorl.recordings.motion import bridged, fit_motion, without_artefacts
from neurorl.recordings.sources import Source, is_spikes, read_signal, samples_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHORTEST = 20  # samples
_UNITS = {"z": "z", "dff": "% ΔF/F", "none": "raw units"}


@dataclass(frozen=True, repr=False)
class Cleaned:
    """Corrected photometry.

    Attributes
    ----------
    table : DataFrame
        `time` and the corrected `signal`; the filtered `raw` signal and its `bleaching` curve; and
        likewise `control` and `control_bleaching`, at the signal's times.
    motion_slope, motion_r2 : float
        Of the detrended signal on the detrended control; NaN without one.
    gaps : DataFrame
        `start` and `stop` of each stretch that either channel lacks.
    channels : dict
        What the source calls the `signal` and the `control`, where that is not those words.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    >>> slope = cleaned.motion_slope
    """

    table: pd.DataFrame
    unit: str
    motion_slope: float
    motion_r2: float
    gaps: pd.DataFrame
    notes: list[str]
    channels: dict[str, str]

    def plot(self, *, figure: "Figure | None" = None) -> "Figure":
        """The channels, their bleaching curves, the motion fit and the corrected signal."""
        from neurorl.plots.recordings import plot_quality

        return plot_quality(self, figure=figure)

    def _repr_html_(self) -> str:
        return as_html(repr(self))

    def __repr__(self) -> str:
        time = self.table["time"].to_numpy()
        lines = [
            f"Photometry in {self.unit}: {time[-1] - time[0]:,.0f} s at "
            f"{1 / clock.typical_step(time):.4g} Hz"
        ]
        lines += [f"{role.capitalize()}: {name}" for role, name in self.channels.items()]
        if np.isfinite(self.motion_slope):
            lines.append(f"Motion: slope {self.motion_slope:.3f}, R² {self.motion_r2:.3f}")
        return "\n".join(lines + self.notes)


def preprocess(
    recording: Source,
    *,
    low_pass: float | None = 10.0,
    bleaching: str = "exponential",
    scale: str = "z",
) -> Cleaned:
    """Filter and detrend each channel on its own clock, then regress the control out.

    Zeros that stand for lost data, and lone wild samples, are left out first. The regression bounds
    the influence of each stretch, so that a longer artefact cannot steer it either.

    Parameters
    ----------
    recording : path or table
        Whatever `read_signal` takes or gives.
    low_pass : float, optional
        The corner in Hz of a second-order Butterworth filter, run both ways; None for none.
    bleaching : str
        "exponential" (a constant and two exponentials), "high_pass" (0.001 Hz) or "none".
    scale : str
        "z" (unit variance), "dff" (percent of the bleaching curve) or "none".

    Returns
    -------
    Cleaned
        The corrected signal, and what was removed from it.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    """
    find_trend = TRENDS[require_known("bleaching", bleaching, TRENDS)]
    unit = _UNITS[require_known("scale", scale, _UNITS)]
    if low_pass is not None and not low_pass > 0:
        raise ValueError(f"low_pass must be a positive frequency in Hz, or None; got {low_pass}.")
    source = read_signal(recording)
    if is_spikes(source):
        raise ValueError(
            "Spikes need no preprocessing. Pass them to align or responses as they are."
        )
    notes, channels = list(source.attrs["notes"].values()), {}
    for name in source.columns.drop("time"):
        time, values, dropped = without_artefacts(name, *samples_of(source, name))
        notes += dropped + _inspect(name, values)
        values = _filtered(time, values, low_pass)
        channels[name] = time, values, find_trend(time, bridged(time, values))

    time, raw, trend = channels["signal"]
    columns, slope, r2 = {"raw": raw, "bleaching": trend}, np.nan, np.nan
    if "control" in channels:
        time, columns = _with_control(time, columns, *channels["control"])
        signal = columns["raw"] - columns["bleaching"]
        control = columns["control"] - columns["control_bleaching"]
        slope, r2, offset, sd, discounted = fit_motion(signal, control)
        control *= slope
        signal -= control
        signal -= offset
        if len(discounted):
            places = listing((f"{x:.6g}" for x in time[discounted]), 4)
            notes.append(f"The motion fit discounts artefacts in the stretches from {places} s.")
    else:
        signal = raw - trend
        signal -= signal.mean()
        sd = signal.std()
    notes += _about_motion(slope, r2)

    gaps = clock.gaps_in(time, clock.longest_pause(time))
    if len(gaps):
        notes.append(f"Gaps: {len(gaps):,}, of {np.diff(gaps).sum():,.1f} s in all.")
    signal = _scaled(signal, sd, columns["bleaching"], scale)
    table = pd.DataFrame({"time": time, "signal": signal, **columns}, copy=False)
    lacking = pd.DataFrame(gaps, columns=["start", "stop"])
    return Cleaned(table, unit, slope, r2, lacking, notes, source.attrs["channels"])


def _inspect(name: str, values: np.ndarray) -> list[str]:
    if len(values) < _SHORTEST:
        raise ValueError(f"The {name} has {len(values)} samples; it needs {_SHORTEST} or more.")
    share = np.count_nonzero(values == values.max()) / len(values)
    if share == 1:
        remedy = " To do without it, use --no-control, or columns={'control': None} in read_signal."
        raise ValueError(
            f"The {name} never changes. Check its channel." + remedy * (name == "control")
        )
    note = f"The {name} is at its ceiling in {share:.1%} of samples, so it may be saturated."
    return [note] if share > max(0.001, 5 / len(values)) else []


def _filtered(time: np.ndarray, values: np.ndarray, low_pass: float | None) -> np.ndarray:
    rate = 1 / clock.typical_step(time)
    if low_pass is None or low_pass >= 0.49 * rate:
        return values
    sections, smooth = butter(2, low_pass, fs=rate, output="sos"), values.copy()
    resumes = np.searchsorted(time, clock.gaps_in(time, clock.longest_pause(time))[:, 1])
    for begin, end in pairwise([0, *resumes, len(time)]):
        padding = min(end - begin - 1, int(3 * rate / low_pass))
        smooth[begin:end] = sosfiltfilt(sections, values[begin:end], padtype="even", padlen=padding)
    return smooth


def _with_control(
    time: np.ndarray,
    columns: dict[str, np.ndarray],
    own_time: np.ndarray,
    control: np.ndarray,
    trend: np.ndarray,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Bring the control to the signal's times, and drop the samples that it does not cover."""
    added = {"control": control, "control_bleaching": trend}
    if np.array_equal(time, own_time):
        return time, columns | added
    pause = clock.longest_pause(own_time)
    covered = (time >= own_time[0] - pause) & (time <= own_time[-1] + pause)
    covered &= ~clock.touches(clock.gaps_in(own_time, pause), time, time)
    if covered.mean() < 0.5:
        raise ValueError(
            f"The control ({own_time[0]:.6g} to {own_time[-1]:.6g} s) covers {covered.mean():.0%} "
            f"of the signal ({time[0]:.6g} to {time[-1]:.6g} s). Check that their clocks have the "
            "same zero and unit."
        )
    added = {name: np.interp(time, own_time, x) for name, x in added.items()}
    return time[covered], {name: x[covered] for name, x in (columns | added).items()}


def _about_motion(slope: float, r2: float) -> list[str]:
    if np.isnan(slope):
        return ["There is no control channel, so motion is not corrected."]
    if r2 > 1 - 1e-9:
        raise ValueError("The control is a copy of the signal. Check the two channels' names.")
    if slope < 0 and r2 > 0.05:
        return ["The control falls when the signal rises, so it may not be isosbestic."]
    return [f"The control explains {r2:.0%} of the signal's variance."] if r2 > 0.8 else []


def _scaled(signal: np.ndarray, sd: float, trend: np.ndarray, scale: str) -> np.ndarray:
    if scale == "dff" and trend.min() <= sd:
        raise ValueError(
            "ΔF/F needs raw fluorescence, but this signal's baseline is near or below zero. Use "
            "the scale 'z' or 'none'."
        )
    if scale != "none":
        signal /= trend / 100 if scale == "dff" else sd
    return signal
