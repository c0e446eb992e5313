"""What `neurorl extract` writes and says."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurorl.io.spreadsheet import write_csv
from neurorl.plots.recordings import plot_quality
from neurorl.recordings.alignment import align
from neurorl.recordings.cleaning import Cleaned
from neurorl.recordings.stream import Stream


def write_extraction(recording: Cleaned | pd.DataFrame, trials: pd.DataFrame, folder: Path) -> None:
    """`trials.csv`, `quality.png`, and `traces.npz` with `time` and a `da_EVENT` for each event."""
    write_csv(trials, folder / "trials.csv")
    stream, windows = Stream(recording), trials.attrs["windows"]
    span = min(-1.0, np.min(list(windows.values()))), max(3.0, np.max(list(windows.values())))
    traces = {
        kind: align(stream, trials[f"{kind}_time"], span, skip_incomplete=True) for kind in windows
    }
    arrays = {f"da_{kind}": table.to_numpy() for kind, table in traces.items()}
    np.savez(folder / "traces.npz", time=next(iter(traces.values())).columns, **arrays)
    plot_quality(recording, traces, figure=Figure()).savefig(folder / "quality.png", dpi=120)


def describe(recording: Cleaned | pd.DataFrame, trials: pd.DataFrame) -> str:
    if isinstance(recording, Cleaned):
        lines = [repr(recording)]
    else:
        lines = [f"Spikes in Hz: {len(recording):,} of {recording['unit'].nunique():,} units"]
    lines.append(f"{len(trials):,} trials")
    if decay := trials.attrs["decay"]:
        lines.append(f"Earlier events' tails were taken out, with a decay of {decay:.3g} s")
    for kind, (begin, end) in trials.attrs["windows"].items():
        response = trials[f"da_{kind}"]
        skipped = int(trials[f"{kind}_time"].count() - response.count())
        lines.append(
            f"da_{kind} ({begin:g} to {end:g} s): mean {response.mean():.3g}, "
            f"SD {response.std():.3g}, "
            f"in {response.count():,} trials"
            + ((f"; {skipped:,} incomplete ones are empty") if (skipped > 0) else "")
        )
    return "\n".join(lines)
