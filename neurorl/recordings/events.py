"""Events as one long table of `time` and `event`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import as_names, listing, require_known, rows_of, source_of
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.io import medpc, nwb, pycontrol
from neurorl.io.expressions import selected
from neurorl.io.files import naming, read_text, require_file
from neurorl.io.names import Columns, Wanted, fold, with_usual_names
from neurorl.io.ppd import read_ppd
from neurorl.io.table import BINARY, numbered, only_table, read_tables, text_table, tidy_table
from neurorl.io.understood import say, warn
from neurorl.recordings import clock, pulses
from neurorl.recordings.sources import Source, format_of, renamed, require_named

_LABELS = ("event", "subject", "session")
_KNOWN = (*_LABELS, "time", "trial", "step", "choice", "reward", "state", "forced")
_EDGES = ("start_time", "stop_time")
_OWN_CLOCK = (
    "A {} log has its own clock. It suits a recording that started with it, or that is linked to "
    "it by --sync EVENT=LINE."
)


def read_events(
    source: Source,
    events: Mapping[str, str] | Collection[str] | None = None,
    *,
    columns: Columns | None = None,
    time_unit: str = "s",
    where: str | None = None,
) -> pd.DataFrame:
    """A row for each event, with `time` (s), `event` and the source's other columns.

    Parameters
    ----------
    source : path or table
        A file or DataFrame with `time` and `event`; one with a row for each trial, like NWB's
        trials or a pynapple IntervalSet, whose rising `EVENT_time` columns are the events; a table
        or `.ppd` file with TTL lines, for their rising edges; a log of pyControl, MED-PC or Bpod;
        or times, alone or by name.
    events : dict or Collection, optional
        The ones to keep, or {ours: theirs} to rename them too. Theirs is a value of `event`, a
        column of times, a TTL line, or a MED-PC array.
    columns : dict, optional
        {ours: theirs}, to rename. Theirs may be an expression, or None to ignore ours.
    time_unit : str
        Of the times: "s", "ds", "cs", "ms", "us" or "min".
    where : str, optional
        The rows to keep, such as "subject == 'm1'".

    Returns
    -------
    DataFrame
        The events.

    Examples
    --------
    >>> table = nrl.recordings.read_events({"cue": [1.0, 5.0], "outcome": [2.0, 6.0]})
    """
    wanted = (
        dict(events) if isinstance(events, Mapping) else {name: name for name in as_names(events)}
    )
    table = selected(_table(source, columns or {}, wanted), where, columns or {})
    if table.empty:
        raise ValueError("There are no events. Give a file of them with --events.")
    if "event" not in table and (lines := _lines(table, wanted)):
        table, wanted = _rising_edges(table, lines), {}
    elif "event" not in table and ("time" not in table or wanted):
        table, wanted = _one_row_an_event(table, wanted or _time_columns(table)), {}
    elif "event" not in table:
        _require_one_kind(table)
        table = table.assign(event="event")
    require_filled(require_named(table, "event", "read_events"), "Name every event.")
    times = require_named(table, "time", "read_events")
    if "trial" not in table:
        require_filled(times, "Give every event its time.")
    table = table.assign(time=clock.seconds(times, time_unit), event=table["event"].astype("str"))
    if wanted:
        kinds = table["event"].unique()
        names = {require_known("event", theirs, kinds): ours for ours, theirs in wanted.items()}
        if others := [kind for kind in kinds if kind not in names]:
            say(f"Events left out: {listing(others)}.")
        table = table.assign(event=table["event"].map(names)).dropna(subset="event")
    if table["time"].isna().all():
        raise ValueError(f"{source_of(table)}No event has a time. Check the column of times.")
    _require_one_clock(table)
    return table


def _table(source: Source, columns: Columns, wanted: dict[str, str]) -> pd.DataFrame:
    match format_of(source):
        case ".nwb":
            return _from_nwb(source, columns, wanted)
        case "IntervalSet":
            edges = dict(zip(("start", "end"), _EDGES, strict=True))
            return renamed(source.as_dataframe().rename(columns=edges), columns)
        case ".ppd":
            samples = renamed(read_ppd(source).table, columns)
            lines = [x for x in samples if x.startswith("digital") or x in wanted.values()]
            return _rising_edges(samples, {x: x for x in lines})
    if isinstance(source, str | Path):
        table = _from_file(require_file(source), columns, wanted)
        table = with_usual_names(table, ["subject"], columns)
        has_times = any(fold(name).endswith("_time") for name in table) and "event" not in table
        return table if has_times else with_usual_names(table, ["time"], columns)
    if isinstance(source, pd.DataFrame):
        return renamed(source, columns)
    return _long(source if isinstance(source, Mapping) else {"event": source})


def _long(kinds: Mapping[str, Any]) -> pd.DataFrame:
    parts = [pd.DataFrame({"time": times_of(x), "event": name}) for name, x in kinds.items()]
    if not parts:
        return pd.DataFrame()
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


def _from_file(path: Path, columns: Columns, wanted: dict[str, str]) -> pd.DataFrame:
    # An event's name may be that of its column, which then helps to find the header.
    sought = Wanted(
        columns, [*_KNOWN, *(x for x in wanted.values() if fold(x) not in _KNOWN)], _LABELS
    )
    if path.suffix.lower() in BINARY:
        return only_table(path, read_tables(path, sought))
    with naming(path):
        text, log = read_text(path), None
        if pycontrol.is_pycontrol(text):
            log, rig = pycontrol.read_pycontrol_events(text), "pyControl"
        elif medpc.is_medpc(text):
            log, rig = numbered(medpc.read_medpc_events(text, wanted.values())), "MED-PC"
    if log is None:
        return text_table(text, path, sought)
    say(_OWN_CLOCK.format(rig))
    return tidy_table(log, path, Wanted(columns, _KNOWN, _LABELS))


def _from_nwb(path: Source, columns: Columns, wanted: dict[str, str]) -> pd.DataFrame:
    """The trials, with a column for each wanted event from outside them; or else those events."""
    with nwb.opened(path) as file:
        outside, labels = nwb.events_of(file), nwb.labels_of(file)
        trials = None if file.trials is None else nwb.trials_of(file)
    if trials is None:
        return renamed(_long(outside).assign(**labels), columns) if outside else pd.DataFrame()
    taken = [x for x in wanted.values() if x in outside and not {x, f"{x}_time"} & {*trials}]
    for name in taken:
        times = np.append(np.sort(outside[name]), np.inf)
        first = np.searchsorted(times, trials["start_time"])
        n_inside = np.searchsorted(times, trials["stop_time"], "right") - first
        trials[name] = np.where(n_inside > 0, times[first], np.nan)
        if n_unused := len(outside[name]) - int((n_inside > 0).sum()):
            say(f"Left out: {n_unused:,} of {name}, which are not the first within a trial.")
    if others := [name for name in outside if name not in taken]:
        say(f"Events outside the trials table, which --event can name: {listing(others)}.")
    return tidy_table(numbered(trials), path, Wanted(columns, (), _LABELS))


def _lines(table: pd.DataFrame, wanted: dict[str, str]) -> dict[str, str]:
    """The TTL lines that are the events, by our name for each."""
    if "time" not in table:
        if any(x in table and len(table) > 2 and pulses.is_line(table[x]) for x in wanted.values()):
            require_named(table, "time", "read_events")
        return {}
    if not wanted:
        return {name: name for name in pulses.lines_of(table)}
    return wanted if all(x in table and pulses.is_line(table[x]) for x in wanted.values()) else {}


def _rising_edges(table: pd.DataFrame, lines: dict[str, str]) -> pd.DataFrame:
    time = pd.Series(numbers_of(table["time"]), table.index)
    edges = {name: pulses.rising_edges(time, table[x]) for name, x in lines.items()}
    counts = listing(f"{lines[name]} ({len(times):,})" for name, times in edges.items())
    say(f"The events are the rising edges of {counts}.")
    return _long(edges)


def _require_one_kind(table: pd.DataFrame) -> None:
    """Times without a column `event` are all of one kind, unless the table says otherwise."""
    if "signal" in table:
        raise ValueError(
            f"{source_of(table)}This is a recording, with no TTL line. Give the events with "
            "--events FILE, a table of time and event."
        )
    others = table.drop(columns=list(_KNOWN), errors="ignore")
    if texts := [k for k, x in others.items() if x.dtype.kind == "O" and x.nunique() > 1]:
        warn(
            f"Every row is taken as one kind of event. If {listing(map(repr, texts))} names the "
            f"kinds, say --event-column event={texts[0]}, or columns={{'event': ...}}."
        )


def times_of(given: Any) -> np.ndarray:
    return np.atleast_1d(np.asarray(given.t if format_of(given) in ("Ts", "Tsd") else given, float))


def _time_columns(table: pd.DataFrame) -> dict[str, str]:
    """The columns that time an event. A duration such as `reaction_time` does not keep rising."""
    if "trial" in table and pd.api.types.is_numeric_dtype(table["trial"]):
        table = table.sort_values("trial", kind="stable") if table["trial"].is_unique else table
    suffixes = ("_time", "_times")
    candidates = {
        name: values.dropna()
        for name, values in table.items()
        if fold(name).endswith(suffixes) and values.notna().any() and values.dtype.kind in "ifO"
    }
    numbers = {k: pd.to_numeric(x, errors="coerce") for k, x in candidates.items()}
    timed = [name for name, x in numbers.items() if (x.diff().iloc[1:] > 0).all() and x.count()]
    span = max((np.ptp(numbers[name]) for name in timed), default=np.inf)
    for name in (name for name in numbers if name not in timed):
        stalls = ~(numbers[name].diff().iloc[1:] > 0)
        mostly_rises = len(stalls) >= 8 and stalls.mean() < 0.2
        if mostly_rises or numbers[name].max() - numbers[name].min() > span / 2 > 0:
            raise ValueError(
                f"Column {name!r} looks like the times of an event, but fails to rise in "
                f"{rows_of(stalls, stalls)}. Correct those cells or the ones before them, or empty "
                "them where the event did not happen. Or name the events to use with --event."
            )
        say(f"Column {name!r} does not keep rising, so it is not taken as an event's times.")
    timed = [name for name in timed if name not in _EDGES] or timed[:1]
    if not timed:
        require_named(table, "time", "read_events")
    return {name[: fold(name).rindex("_time") - len(fold(name))]: name for name in timed}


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
                "Give only those of this recording's session, or select them with --where."
            )


def synchronise(events: Source, event: str, pulses_at: Any) -> pd.DataFrame:
    """Move events to the recording's clock, by pulses that both devices logged.

    An offset and a rate are fitted. Either device may have missed pulses, if they come unevenly.

    Parameters
    ----------
    events : path or table
        Whatever `read_events` takes or gives.
    event : str
        The kind of event that sent each pulse.
    pulses_at : array or table
        The pulses' times on the recording's clock, in seconds; or `read_events`' table of them.

    Returns
    -------
    DataFrame
        The events, with their `time` on the recording's clock.

    Examples
    --------
    >>> log = {"sync": [1.0, 3.0, 8.0, 9.0], "cue": [5.0]}
    >>> moved = nrl.recordings.synchronise(log, "sync", [11.0, 13.0, 18.0, 19.0])
    >>> moved.query("event == 'cue'")["time"].round(6).tolist()
    [15.0]
    """
    table = read_events(events)
    sent = table["time"][table["event"] == require_known("event", event, table["event"].unique())]
    received = read_events(pulses_at)["time"]
    line = pulses.clock_map(sent.dropna().to_numpy(), received.dropna().to_numpy())
    return table.assign(time=line(table["time"].to_numpy()))
