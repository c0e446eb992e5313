"""Bpod's `SessionData`, which keeps each trial's states and events in a struct of their own."""

from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.io.files import parsing
from neurorl.io.understood import say


def is_bpod(struct: dict[str, Any]) -> bool:
    return {"RawEvents", "TrialStartTimestamp"} <= set(struct)


def with_bpod_columns(session: dict[str, Any]) -> dict[str, Any]:
    """The session's vectors and `Custom`'s, with `NAME_time` and `NAME_visited` added.

    `NAME_time` is when a state or an event first came in each trial, on the session's clock.
    """
    with parsing("Bpod's SessionData"):
        trials = session["RawEvents"]["Trial"]
        trials = trials if isinstance(trials, list) else [trials]
        starts = np.atleast_1d(session["TrialStartTimestamp"])[: len(trials)]
        firsts = pd.DataFrame(
            {
                name: np.ravel(np.asarray(times, float))[0]
                for kind in ("Events", "States")
                for name, times in (trial.get(kind) or {}).items()
            }
            for trial in trials
        )
        times = firsts.add(starts, axis=0).add_suffix("_time")
        fields = session | (session.get("Custom") or {})
    vectors = {k: x for k, x in fields.items() if isinstance(x, np.ndarray) and x.ndim == 1}
    # Protocols draw the coming trials in advance, so their vectors run on past the last one.
    if longer := [name for name, x in vectors.items() if len(x) > len(trials)]:
        say(f"Cut to Bpod's {len(trials):,} completed trials: {listing(longer)}.")
    added = pd.concat([times, firsts.notna().add_suffix("_visited")], axis=1)
    return (
        {name: x for name, x in fields.items() if isinstance(x, str)}
        | {name: x[: len(trials)] for name, x in vectors.items()}
        | {name: x.to_numpy() for name, x in added.items()}
    )
