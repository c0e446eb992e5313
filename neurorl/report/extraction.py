"""What `neurorl extract` writes and says."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurorl._checks import counted, listing
from neurorl.io.spreadsheet import write_csv
from neurorl.plots.recordings import plot_quality
from neurorl.plots.style import styled
from neurorl.recordings.alignment import align
from neurorl.recordings.cleaning import Cleaned
from neurorl.recordings.stream import RESPONSE, Stream


class Extracted(NamedTuple):
    """One region's recording, and what `responses` gave for it."""

    recording: Cleaned | pd.DataFrame
    stream: Stream
    trials: pd.DataFrame  # or the events, from `event_responses`

    @property
    def is_timed(self) -> bool:
        return "event" in self.trials.columns

    def columns(self) -> list[str]:
        """Those of the responses."""
        return [RESPONSE] if self.is_timed else [f"da_{x}" for x in self.trials.attrs["windows"]]

    def at(self, kind: str) -> tuple[pd.Series, pd.Series]:
        """The times of one kind of event, and the responses to it."""
        if self.is_timed:
            own = self.trials[self.trials["event"] == kind]
            return own["time"], own[RESPONSE]
        return self.trials[f"{kind}_time"], self.trials[f"da_{kind}"]


def _suffix(region: str) -> str:
    return f"_{region}" if region else ""


def write_extraction(
    regions: dict[str, Extracted], folder: Path, figures: str | None = None
) -> None:
    """`trials.csv`, `traces.npz` and `quality.png`. A named region adds `_REGION` to its names."""
    first = next(iter(regions.values()))
    windows = first.trials.attrs["windows"]
    span = min(-1.0, np.min(list(windows.values()))), max(3.0, np.max(list(windows.values())))
    table, arrays, step = first.trials.drop(columns=first.columns()), {}, None
    for region, own in regions.items():
        for name in own.columns():
            table[name + _suffix(region)] = own.trials[name]
        stream, traces = own.stream, {}
        step = step or stream.step  # so that the regions share one `time`
        for kind in windows:
            traces[kind] = align(stream, own.at(kind)[0], span, step=step, skip_incomplete=True)
            arrays[f"da_{kind}{_suffix(region)}"] = traces[kind].to_numpy()
            arrays[f"{kind}_time"] = own.at(kind)[0].to_numpy(float)
            arrays["time"] = traces[kind].columns.to_numpy()
        figure = plot_quality(own.recording, traces, figure=Figure())
        with styled():
            for suffix in filter(None, ["png", figures]):
                figure.savefig(folder / f"quality{_suffix(region)}.{suffix}", dpi=120)
    write_csv(table, folder / "trials.csv")
    np.savez(folder / "traces.npz", **arrays)


def write_trace(regions: dict[str, Extracted], events: pd.DataFrame, folder: Path) -> None:
    """`trace.csv`: the events, and the samples of each region in `dff` or `dff_REGION`."""
    from neurorl.recordings.event_table import with_trace  # it loads numba, which trials never need

    tables = [
        with_trace(x.recording, events, column=f"dff{_suffix(k)}") for k, x in regions.items()
    ]
    table = tables[0]
    for other, region in zip(tables[1:], list(regions)[1:], strict=True):
        samples = other[other["event"].isna()].set_index("time")[name := f"dff{_suffix(region)}"]
        table[name] = table["time"].map(samples).where(table["event"].isna())
    write_csv(table, folder / "trace.csv")


def describe_input(regions: dict[str, Extracted]) -> list[str]:
    """The trials and their events, and then each region's channels."""
    first = next(iter(regions.values()))
    trials, unit = first.trials, "event" if first.is_timed else "trial"
    counts = (f"{x} ({first.at(x)[0].count():,})" for x in trials.attrs["windows"])
    whose = [f"{x} {listing(trials[x].unique())}" for x in ("subject", "session") if x in trials]
    lines = [f"Read {', '.join([counted(len(trials), unit), *whose])}. Events: {listing(counts)}."]
    for region, (recording, *_) in regions.items():
        if isinstance(recording, Cleaned):
            lines += [f"{region}: {x}" if region else x for x in repr(recording).splitlines()]
        else:
            lines.append(
                f"Spikes in Hz: {len(recording):,} of {recording['unit'].nunique():,} units"
            )
    return lines


def describe_responses(regions: dict[str, Extracted]) -> str:
    lines = []
    for region, own in regions.items():
        trials, rows = own.trials, "events" if own.is_timed else "trials"
        if decay := trials.attrs["decay"]:
            lines.append(f"Earlier events' tails were taken out, with a decay of {decay:.3g} s")
        for kind, (begin, end) in trials.attrs["windows"].items():
            times, response = own.at(kind)
            name = f"{response.name}{_suffix(region)}" + (f" at {kind}" if own.is_timed else "")
            lines.append(
                f"{name} ({begin:g} to {end:g} s): mean {response.mean():.3g}, "
                f"SD {response.std():.3g}, in {response.count():,} {rows}"
            )
            if skipped := int(times.count() - response.count()):
                lines[-1] += (
                    f"; {skipped:,} {'overlapping or ' * own.is_timed}incomplete ones are empty"
                )
    return "\n".join(lines)
