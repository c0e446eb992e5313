"""Gather a long table of events into a row for each trial."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from neurorl._checks import listing, require_known, rows_of, suggestion
from neurorl.data.columns import require_filled
from neurorl.io.understood import warn

_KEYS = ("subject", "session", "trial", "step")
_RARE = 5  # times less common than another kind
_REMEDY = (
    "Number the trials in a column 'trial', name each event that starts one with --trial-start "
    "(trial_start=), or keep only some events with --event (events= in read_events)."
)


def gather(events: pd.DataFrame, trial_start: Collection[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each trial's own columns, and its time for each kind of event.

    A column whose values differ within a trial becomes one for each kind: `COLUMN_EVENT`.
    """
    if "trial" in events:
        keys = [name for name in _KEYS if name in events]
        require_filled(events["trial"], "Give every event its trial, or drop the column.")
        row = events.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    else:
        events = events.sort_values("time", kind="stable")
        kinds = events["event"].unique()
        openers = [require_known("event", x, kinds) for x in trial_start] or _openers(events)
        opens = events["event"].isin(openers).to_numpy()
        row = np.cumsum(opens) - opens[0]
        events = events.assign(trial=row + 1)
    if (again := _repeats(events, row)).any():
        raise ValueError(
            f"The event {listing(map(repr, events['event'][again].unique()))} happens more than "
            f"once in a trial, in {rows_of(events, again)}. {_REMEDY}"
        )
    by_trial = events.set_index([row, "event"])
    times = by_trial.pop("time").unstack()[events["event"].unique()]
    varies = by_trial.groupby(level=0).nunique().max() > 1
    trials = by_trial.loc[:, ~varies].groupby(level=0).first()
    for name in varies.index[varies]:
        trials = trials.join(by_trial[name].unstack().add_prefix(f"{name}_"))
    keys = [name for name in _KEYS if name in trials]
    return trials[[*keys, *trials.columns.drop(keys)]], times


def note_rare_kinds(events: pd.DataFrame) -> None:
    """A kind that comes once, or seldom and spelt like a common one, is probably a typo."""
    counts = events["event"][events["time"].notna()].value_counts()
    for kind, count in counts[counts * _RARE <= counts.max()].items():
        hint = suggestion(kind, counts.index[counts >= count * _RARE])
        if count == 1 or hint:
            rows = (events["event"] == kind) & events["time"].notna()
            warn(
                f"The event {kind!r} occurs only in {rows_of(events, rows)}, and is taken as a "
                f"kind of its own.{hint}"
            )


def _repeats(events: pd.DataFrame, row: np.ndarray) -> np.ndarray:
    return pd.MultiIndex.from_arrays([row, events["event"]]).duplicated()


def _openers(events: pd.DataFrame) -> list[str]:
    """The first kind of event, and its alternatives: those that also end a long wait and would
    otherwise come twice in a trial, as a second cue does.
    """
    kinds = events["event"]
    wait = events["time"].diff().groupby(kinds.to_numpy()).median()
    openers = [kinds.iloc[0]]
    while (again := _repeats(events, kinds.isin(openers).cumsum().to_numpy())).any():
        candidate = wait[kinds[again].unique()].idxmax()
        if wait[candidate] < wait[openers[0]] / 2:
            break
        openers.append(candidate)
    late = wait.drop(openers)
    if late.max() > wait[openers].min() and (len(openers) > 1 or kinds.iloc[-1] in openers):
        raise ValueError(
            f"Cannot tell where trials start: {openers[0]!r} comes first, but {late.idxmax()!r} "
            f"follows a longer wait. {_REMEDY}"
        )
    if len(openers) > 1:
        _require_alternatives(kinds, openers, wait)
    return openers


def _require_alternatives(kinds: pd.Series, openers: list[str], wait: pd.Series) -> None:
    """Alternatives come in any order. Kinds that nearly always take turns are one trial's parts."""
    order = kinds[kinds.isin(openers)].to_numpy()
    if (order[1:] != order[:-1]).mean() > 0.9 or wait[openers].min() < wait[openers].max() / 2:
        raise ValueError(
            f"Cannot tell whether {listing(map(repr, openers))} each start a trial, or are parts "
            f"of one trial with some events missing. {_REMEDY}"
        )
