"""What `neurorl extract` writes and says."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurorl._checks import counted, listing
from neurorl.io.spreadsheet import write_csv
from neurorl.plots.recordings import plot_quality
from neurorl.recordings.alignment import align
from neurorl.recordings.cleaning import Cleaned
from neurorl.recordings.stream import Stream


class Extracted(NamedTuple):
    """One region's recording, and what `responses` gave for it."""

    recording: Cleaned | pd.DataFrame
    trials: pd.DataFrame


def _suffix(region: str) -> str:
    return f"_{region}" if region else ""


def write_extraction(regions: dict[str, Extracted], folder: Path) -> None:
    """`trials.csv`, `traces.npz` and `quality.png`. A named region adds `_REGION` to its names."""
    first = next(iter(regions.values()))
    windows = first.trials.attrs["windows"]
    span = min(-1.0, np.min(list(windows.values()))), max(3.0, np.max(list(windows.values())))
    table, arrays, step = first.trials.drop(columns=[f"da_{x}" for x in windows]), {}, None
    for region, (recording, trials) in regions.items():
        stream, traces = Stream(recording), {}
        step = step or stream.step  # so that the regions share one `time`
        for kind in windows:
            traces[kind] = align(
                stream, trials[f"{kind}_time"], span, step=step, skip_incomplete=True
            )
            name = f"da_{kind}{_suffix(region)}"
            table[name], arrays[name] = trials[f"da_{kind}"], traces[kind].to_numpy()
            arrays["time"] = traces[kind].columns.to_numpy()
        figure = plot_quality(recording, traces, figure=Figure())
        figure.savefig(folder / f"quality{_suffix(region)}.png", dpi=120)
    write_csv(table, folder / "trials.csv")
    np.savez(folder / "traces.npz", **arrays)


def describe_input(regions: dict[str, Extracted]) -> list[str]:
    """The trials and their events, and then each region's channels."""
    trials = next(iter(regions.values())).trials
    counts = (f"{x} ({trials[f'{x}_time'].count():,})" for x in trials.attrs["windows"])
    whose = [f"{x} {listing(trials[x].unique())}" for x in ("subject", "session") if x in trials]
    lines = [
        f"Read {', '.join([counted(len(trials), 'trial'), *whose])}. Events: {listing(counts)}."
    ]
    for region, (recording, _) in regions.items():
        if isinstance(recording, Cleaned):
            lines += [f"{region}: {x}" if region else x for x in repr(recording).splitlines()]
        else:
            lines.append(
                f"Spikes in Hz: {len(recording):,} of {recording['unit'].nunique():,} units"
            )
    return lines


def describe_responses(regions: dict[str, Extracted]) -> str:
    lines = []
    for region, (_, trials) in regions.items():
        if decay := trials.attrs["decay"]:
            lines.append(f"Earlier events' tails were taken out, with a decay of {decay:.3g} s")
        for kind, (begin, end) in trials.attrs["windows"].items():
            response = trials[f"da_{kind}"]
            lines.append(
                f"da_{kind}{_suffix(region)} ({begin:g} to {end:g} s): mean {response.mean():.3g}, "
                f"SD {response.std():.3g}, in {response.count():,} trials"
            )
            if skipped := int(trials[f"{kind}_time"].count() - response.count()):
                lines[-1] += f"; {skipped:,} incomplete ones are empty"
    return "\n".join(lines)
