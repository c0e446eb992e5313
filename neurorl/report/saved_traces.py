"""Find again the traces that `neurorl extract` saved beside its tables of trials."""

from pathlib import Path

import numpy as np
import pandas as pd

from neurorl._checks import SOURCE


def saved_traces(trials: pd.DataFrame, signal: str, event: str) -> pd.DataFrame | None:
    """Rows of `trials` x times, or None unless each of their files has this signal's traces.

    Rows are matched by their events' times, so a table may have been filtered or sorted since.
    """
    is_timed = {"time", "event"} <= set(trials.columns)
    column = "time" if is_timed else f"{event}_time"
    if list(trials.index.names) != SOURCE or column not in trials:
        return None
    table, parts = trials.reset_index(drop=True), []
    for file, rows in table.groupby(trials.index.get_level_values("file"), observed=True):
        path = Path(str(file)).with_name("traces.npz")
        if not path.is_file():
            return None
        # A timed table has one column for all kinds of event, and the file an array for each.
        kinds = rows.groupby("event", observed=True) if is_timed else [(event, rows)]
        with np.load(path) as arrays:
            for kind, own in kinds:
                name = signal.replace("da_all", f"da_{kind}", 1) if is_timed else signal
                if name not in arrays or f"{kind}_time" not in arrays:
                    return None
                saved = pd.DataFrame(arrays[name], arrays[f"{kind}_time"], arrays["time"])
                saved = saved[saved.index.notna() & ~saved.index.duplicated()].sort_index()
                times = own[column].dropna()
                found = saved.reindex(times, method="nearest", tolerance=1e-3)
                parts.append(found.set_axis(times.index))
    # Sessions may have been sampled at different rates, so all take the times of the first.
    lags = parts[0].columns
    traces = pd.concat(x.reindex(columns=lags, method="nearest", tolerance=0.1) for x in parts)
    return traces.reindex(table.index) if traces.notna().any(axis=None) else None
