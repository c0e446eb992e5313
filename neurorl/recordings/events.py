"""Events as one long table of `time` and `event`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import as_names, require_known, source_of
from neurorl.data.columns import require_column, require_filled
from neurorl.io.nwb import read_nwb_trials
from neurorl.io.ppd import read_ppd
from neurorl.io.table import read_table
from neurorl.recordings import clock
from neurorl.recordings.sources import Source, format_of, named_column, renamed

_LABELS = ("event", "subject", "session")
_KNOWN = (*_LABELS, "time", "trial", "step", "choice", "reward", "state", "forced")
_EDGES = ("start_time", "stop_time")


def read_events(
    source: Source,
    events: Mapping[str, str] | Collection[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    time_unit: str = "s",
) -> pd.DataFrame:
    """A row for each event, with `time` (s), `event` and the source's other columns.

    Parameters
    ----------
    source : path or table
        A file or DataFrame with `time` and `event`; one with a row for each trial, like NWB's
        trials or a pynapple IntervalSet, whose rising `EVENT_time` columns are the events; a `.ppd`
        file, for the rising edges of `digital_1` and `digital_2`; or times, alone or by name.
    events : dict or Collection, optional
        The ones to keep, or {ours: theirs} to rename them too. Theirs is a value of `event`, or a
        column of times.
    columns : dict, optional
        {ours: theirs}, to rename.
    time_unit : str
        Of the times: "s", "ms", "us" or "min".

    Returns
    -------
    DataFrame
        The events.

    Examples
    --------
    >>> table = nrl.recordings.read_events({"cue": [1.0, 5.0], "outcome": [2.0, 6.0]})
    """
    table = _table(source, columns or {})
    if table.empty:
        raise ValueError("There are no events. Give a file of them with --events.")
    wanted = (
        dict(events) if isinstance(events, Mapping) else {name: name for name in as_names(events)}
    )
    if "event" not in table and ("time" not in table or wanted):
        table, wanted = _one_row_an_event(table, wanted or _time_columns(table)), {}
    table = table if "event" in table else table.assign(event="event")
    require_filled(named_column(table, "event", "read_events"), "Name every event.")
    times = named_column(table, "time", "read_events")
    if "trial" not in table:
        require_filled(times, "Give every event its time.")
    table = table.assign(time=clock.seconds(times, time_unit), event=table["event"].astype("str"))
    if wanted:
        kinds = table["event"].unique()
        names = {require_known("event", theirs, kinds): ours for ours, theirs in wanted.items()}
        table = table.assign(event=table["event"].map(names)).dropna(subset="event")
    if table["time"].isna().all():
        raise ValueError(f"{source_of(table)}No event has a time. Check the column of times.")
    _require_one_clock(table)
    return table


def _table(source: Source, columns: Mapping[str, str]) -> pd.DataFrame:
    match format_of(source):
        case ".nwb":
            return renamed(read_nwb_trials(source), columns)
        case "IntervalSet":
            edges = dict(zip(("start", "end"), _EDGES, strict=True))
            return renamed(source.as_dataframe().rename(columns=edges), columns)
        case ".ppd":
            samples = read_ppd(source).set_index("time").filter(like="digital")
            rising = samples & ~samples.shift(fill_value=True)
            source = {name: rising.index[edges] for name, edges in rising.items()}
    if isinstance(source, str | Path):
        return read_table(source, columns, known=_KNOWN, labels=_LABELS)
    if isinstance(source, pd.DataFrame):
        return renamed(source, columns)
    kinds = source.items() if isinstance(source, Mapping) else [("event", source)]
    parts = [pd.DataFrame({"time": times_of(times), "event": name}) for name, times in kinds]
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


def times_of(given: Any) -> np.ndarray:
    return np.atleast_1d(np.asarray(given.t if format_of(given) in ("Ts", "Tsd") else given, float))


def _time_columns(table: pd.DataFrame) -> dict[str, str]:
    """The columns that time an event. A duration such as `reaction_time` does not keep rising."""
    timed = [
        name
        for name, values in table.select_dtypes("number").items()
        if str(name).lower().endswith("_time")
        and values.notna().any()
        and (values.dropna().diff().iloc[1:] > 0).all()
    ]
    timed = [name for name in timed if name not in _EDGES] or timed[:1]
    if not timed:
        named_column(table, "time", "read_events")
    return {name[: -len("_time")]: name for name in timed}


def _one_row_an_event(trials: pd.DataFrame, wanted: dict[str, str]) -> pd.DataFrame:
    remedy = "Name each event's column of times with --event NAME=COLUMN, or events={...}."
    sources = {
        k: f"{x}_time" if x not in trials and f"{x}_time" in trials else x
        for k, x in wanted.items()
    }
    times = {name: require_column(trials, source, remedy) for name, source in sources.items()}
    rest = trials.drop(columns=list(sources.values()))
    if "trial" not in rest:
        rest = rest.assign(trial=np.arange(1, len(rest) + 1))
    long = pd.concat([rest.assign(time=x, event=name) for name, x in times.items()])
    return long.iloc[np.arange(len(long)).reshape(len(times), -1).T.ravel()]


def _require_one_clock(table: pd.DataFrame) -> None:
    keys = [name for name in ("subject", "session") if name in table]
    if keys:
        spans = table.groupby(keys)["time"].agg(["min", "max"]).sort_values("min")
        if (spans["min"] < spans["max"].shift()).any():
            raise ValueError(
                f"{source_of(table)}The events are of {len(spans)} sessions whose times overlap. "
                "Give only those of this recording's session."
            )
