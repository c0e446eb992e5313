"""Photometry and spikes behind one interface: the mean between any two times."""

import numpy as np

from neurorl.recordings import clock
from neurorl.recordings.cleaning import Cleaned
from neurorl.recordings.sources import Source, is_spikes, read_signal, samples_of

RESPONSE = "da_all"  # the column of responses, where events come without trials


class Stream:
    """Spikes count as their rate in Hz, averaged over units."""

    def __init__(self, recording: Source) -> None:
        table = recording.table if isinstance(recording, Cleaned) else read_signal(recording)
        self.spiking = is_spikes(table)
        if self.spiking:
            self.time = time = table["time"].to_numpy()
            # Spikes do not say when recording stopped, so a silence far beyond chance must.
            interval = (time[-1] - time[0]) / len(time)
            margin, pause, self.step = 15 * interval, max(10.0, 50 * interval), 0.05
            self.n_units, known_gaps = table["unit"].nunique(), table.attrs["gaps"]
        else:
            time, values = samples_of(table, "signal")
            self.time = time
            margin, pause = clock.typical_step(time), clock.longest_pause(time)
            self.step, known_gaps = max(float(f"{margin:.2g}"), 0.01), ()
            self.ends, self.integral = values[[0, -1]], np.zeros(len(time))
            # The trapezoid rule, in place: fresh memory is most of the cost on long recordings.
            areas = np.add(values[1:], values[:-1], out=self.integral[1:])
            areas *= np.diff(time)
            np.cumsum(areas, out=areas)
            areas /= 2
        self.start, self.stop = time[0] - margin, time[-1] + margin
        self.gaps = np.vstack([clock.gaps_in(time, pause), np.reshape(known_gaps, (-1, 2))])

    def means(self, edges: np.ndarray) -> np.ndarray:
        """The mean between neighbours along the last axis."""
        if self.spiking:
            total = np.searchsorted(self.time, edges) / self.n_units
        else:
            # The first and last sample also stand for the moment beyond them.
            beyond = edges - np.clip(edges, self.time[0], self.time[-1])
            total = np.interp(edges, self.time, self.integral)
            total += beyond * np.where(beyond < 0, self.ends[0], self.ends[1])
        return np.diff(total) / np.diff(edges)

    def covers(self, begin: np.ndarray, end: np.ndarray) -> np.ndarray:
        return (begin >= self.start) & (end <= self.stop) & ~clock.touches(self.gaps, begin, end)

    def require_covered(
        self, name: str, times: np.ndarray, begin: np.ndarray, end: np.ndarray
    ) -> None:
        """Every event that has a time needs the recording from its `begin` to its `end`."""
        timed = np.isfinite(times)
        early, late = timed & (begin < self.start), timed & (end > self.stop)
        cause = "They are outside it: check that both use the same clock, in seconds."
        if early.any():
            lacking, fault = early, f"start before the recording does ({self.start:.6g} s)"
        elif late.any():
            lacking, fault = late, f"end after the recording does ({self.stop:.6g} s)"
        elif (lacking := timed & clock.touches(self.gaps, begin, end)).any():
            k, fault = lacking.argmax(), "overlap a gap in the recording"
            gap = self.gaps[(self.gaps[:, 0] < end[k]) & (self.gaps[:, 1] > begin[k])][0]
            cause = f"It has no data from {gap[0]:.6g} to {gap[1]:.6g} s."
        else:
            return
        first = int(lacking.argmax())
        raise ValueError(
            f"{lacking.sum():,} of {timed.sum():,} windows around {name} {fault}; the "
            f"first is in trial {first + 1}, at {times[first]:.6g} s. {cause} To leave "
            "such responses empty, use --skip-incomplete, or skip_incomplete=True."
        )


def as_stream(recording: Source) -> Stream:
    return recording if isinstance(recording, Stream) else Stream(recording)
