"""Recordings as plain tables, from files, DataFrames and pynapple's objects."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing, require_known, source_of
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.io import nwb_series as nwb
from neurorl.io.names import Columns, Wanted, fold, with_usual_names
from neurorl.io.ppd import read_ppd
from neurorl.io.table import read_table, with_our_names
from neurorl.io.understood import warn
from neurorl.recordings import clock, leds

Source = Any  # a path, a DataFrame or a pynapple object
Channel = tuple[np.ndarray, np.ndarray]  # times and values
_COLUMNS = ("time", "signal", "control", "control_time", "unit", "led")
_ROLES = ("signal", "control")
_MOSTLY_EMPTY = 0.8


def format_of(source: Source) -> str:
    """A file's suffix, the name of a pynapple class, or nothing."""
    if isinstance(source, str | Path):
        return Path(source).suffix.lower()
    return type(source).__name__ if type(source).__module__.startswith("pynapple") else ""


def renamed(table: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """A table in memory with our names. Its own need not be text."""
    if not columns:
        return table
    as_text = {ours: None if x is None else str(x) for ours, x in columns.items()}
    return with_our_names(table.rename(columns=str), Wanted(as_text, (), ()))


def require_named(table: pd.DataFrame, name: str, reader: str) -> pd.Series:
    option = "--event-column" if reader == "read_events" else "--column"
    remedy = (
        f"Say which it is with {option} {name}=THEIRS, or columns={{{name!r}: ...}} in {reader}."
    )
    return require_column(table, name, remedy)


def is_spikes(table: pd.DataFrame) -> bool:
    return "signal" not in table and ("unit" in table or list(table.columns) == ["time"])


def samples_of(table: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray]:
    """One channel's times and values, from a table that `read_signal` gave."""
    time, values = table["time"].to_numpy(), table[name].to_numpy()
    sampled = ~np.isnan(values)
    return (time, values) if sampled.all() else (time[sampled], values[sampled])


def _table(source: Source, columns: Columns, also_known: Collection[str] = ()) -> pd.DataFrame:
    match format_of(source):
        case ".ppd":
            return _ppd_table(source, columns)
        case "Tsd":
            return pd.DataFrame({"time": source.t, "signal": source.d[:]})
        case "TsdFrame":
            return renamed(source.as_dataframe().reset_index(names="time"), columns)
        case "Ts" | "TsGroup":
            units = source.items() if format_of(source) == "TsGroup" else [(0, source)]
            table = pd.concat([pd.DataFrame({"unit": k, "time": x.t}) for k, x in units])
            support = source.time_support
            table.attrs["gaps"] = tuple(zip(support.end[:-1], support.start[1:], strict=True))
            return table
    if isinstance(source, str | Path):
        table = read_table(source, columns, known=[*_COLUMNS, *also_known], labels=["unit"])
        return with_usual_names(table, ["time"], columns)
    if not isinstance(source, pd.DataFrame):
        raise TypeError(
            "A recording is a file, a DataFrame with `time` and `signal`, or a pynapple object; "
            f"got {type(source).__name__}."
        )
    return renamed(source, columns)


def _ppd_table(path: Source, columns: Columns) -> pd.DataFrame:
    """`.attrs` has the channels' names, and a note on each that was clipped."""
    table, controls, clipped = read_ppd(path)
    signal = columns.get("signal") or "analog_1"
    names = {"signal": signal, "control": columns.get("control") or controls.get(signal)}
    table = renamed(table, {**columns, **names})
    table.attrs["channels"] = {role: name for role, name in names.items() if name}
    table.attrs["notes"] = {
        role: f"The {role} is at the photodetector's ceiling in {share:.2%} of samples, so it is "
        "clipped there."
        for role, name in names.items()
        if (share := clipped.get(name or "", 0)) > 0
    }
    return table


def read_signal(
    source: Source,
    columns: Mapping[str, Any] | None = None,
    *,
    control: Source = None,
    time_unit: str = "s",
) -> pd.DataFrame:
    """Photometry as `time` (s), `signal` and, if there is one, `control`.

    Channels keep their own timestamps: a cell is empty where only the other was sampled. A source
    that holds only spikes gives what `read_spikes` does. `.attrs["channels"]` names what was read.

    Parameters
    ----------
    source : path or table
        A table's file, a `.ppd` or `.nwb` file, a DataFrame, or a pynapple Tsd or TsdFrame. A table
        may time its control in a column `control_time`.
    columns : dict, optional
        {ours: theirs}. In a `.ppd` theirs are `analog_1`, `analog_2`, ...; in NWB a series' name,
        with `:0`, `:1`, ... for its columns. {"control": None} ignores the control. Where LEDs take
        turns, `led` gives each frame's, and `Region0G:470` is a column under one of them.
    control : path or table
        A second source, where the control was saved apart.
    time_unit : str
        "s", "ms", "us" or "min".

    Returns
    -------
    DataFrame
        A row for each sample.

    Examples
    --------
    >>> table = pd.DataFrame({"t": [0, 10, 20], "green": [1.0, 1.2, 1.1]})
    >>> raw = nrl.recordings.read_signal(table, {"time": "t", "signal": "green"}, time_unit="ms")
    """
    named = {require_known("column", k, _COLUMNS): x for k, x in (columns or {}).items()}
    ignores_control = not named.get("control", "yes") or control is not None
    control_name = named.pop("control", None) if ignores_control else None
    notes: dict[str, str] = {}
    if format_of(source) == ".nwb":
        if not named and nwb.holds_only_spikes(source):
            return read_spikes(source)
        by_role = nwb.read_nwb_channels(source, named, with_control=not ignores_control)
        names = {role: str(x.name) for role, x in by_role.items()}
        channels = {role: _nwb_channel(x, role, time_unit) for role, x in by_role.items()}
    else:
        table, names = _signal_table(source, named, ignores_control)
        if is_spikes(table):
            return read_spikes(table, time_unit=time_unit)
        roles = _ROLES if "control" in table and not ignores_control else ("signal",)
        channels = {name: _channel(table, name, time_unit) for name in roles}
        notes, unused = table.attrs.get("notes", {}), table.columns.difference(_COLUMNS)
        if len(unused) and not ("control" in table or ignores_control):
            warn(
                f"There is no column 'control'. If it is one of {listing(unused)}, say so with "
                "--column control=THEIRS, or columns={'control': ...} in read_signal."
            )
    if control is not None:
        channels["control"] = _separate_control(control, control_name, named, time_unit)
        names["control"] = str(control) if isinstance(control, str | Path) else "given apart"
    result = _on_one_clock(channels)
    result.attrs["channels"] = {role: names[role] for role in channels if role in names}
    result.attrs["notes"] = {role: notes[role] for role in channels if role in notes}
    return result


def _signal_table(
    source: Source, named: dict[str, Any], ignores_control: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A table with our names, split by LED; and what the source calls each channel."""
    parts = {role: leds.channel_of(named[role]) for role in _ROLES if role in named}
    table = _table(source, named | {role: column for role, (column, _) in parts.items()})
    names = {role: str(column) for role, (column, _) in parts.items()}
    if (led := leds.led_column(table)) is None:
        if any(nm for _, nm in parts.values()):
            require_named(table, "led", "read_signal")
        return table, names | table.attrs.get("channels", {})
    if "signal" not in table and len(regions := leds.regions_of(table)) == 1:
        table, names["signal"] = table.rename(columns={regions[0]: "signal"}), regions[0]
    if "signal" not in table:
        raise ValueError(
            f"{source_of(table)}Say which region to read with --region NAME, or columns="
            f"{{'signal': ...}} in read_signal. It has {listing(regions or table.columns, 30)}."
        )
    region = names.get("signal", "signal")
    if ignores_control:
        table = table.drop(columns="control", errors="ignore")
    table, chosen = leds.split_leds(table, led, region, {k: nm for k, (_, nm) in parts.items()})
    return table, {role: f"{names.get(role, region)} at {nm} nm" for role, nm in chosen.items()}


def _separate_control(source: Source, name: str | None, named: Columns, unit: str) -> Channel:
    """Its file is usually laid out like the signal's, so the signal's names count there too."""
    if format_of(source) == ".nwb":
        chosen = nwb.read_nwb_channels(source, {"signal": name} if name else {}, False)["signal"]
        return _nwb_channel(chosen, "control", unit)
    theirs = {role: x for role in ("time", "signal") if (x := named.get(role))}
    columns = {"control": name} if name else {}
    table = _table(source, columns, list(theirs.values()))
    headers = {fold(x): x for x in table}
    found = {role: table[headers[fold(x)]] for role, x in theirs.items() if fold(x) in headers}
    table = table.assign(**found)
    if "control" not in table and "signal" in table:
        table = table.rename(columns={"signal": "control"})
    return _channel(table, "control", unit)


def _nwb_channel(samples: pd.Series, name: str, unit: str) -> Channel:
    return _channel(pd.DataFrame({"time": samples.index, name: samples.to_numpy()}), name, unit)


def _channel(table: pd.DataFrame, name: str, unit: str) -> Channel:
    clock_name = "control_time" if name == "control" and "control_time" in table else "time"
    times, values = (require_named(table, x, "read_signal") for x in (clock_name, name))
    n_timed = times.count()
    if values.hasnans:
        times, values = times[values.notna()], values.dropna()
    require_filled(times, "Give every sample its time.")
    time = clock.seconds(times, unit)
    is_sparse = len(time) < 2 or clock.typical_step(time) > clock.SLOWEST_STEP
    rows = np.flatnonzero(table[name].notna())
    stops_early = name == "control" and len(rows) and rows[-1] - rows[0] < n_timed / 2
    if stops_early or (is_sparse and len(time) < (1 - _MOSTLY_EMPTY) * len(table)):
        remedy = " To do without it, say --no-control." if name == "control" else ""
        raise ValueError(
            f"{source_of(table)}The {name} is empty in {len(table) - len(time):,} of "
            f"{len(table):,} rows. Check that it is the right column.{remedy}"
        )
    clock.require_sampled(name, values, time)
    samples = numbers_of(values)
    leds.require_one_led(name, samples, 1 / clock.typical_step(time))
    return time, samples


def _on_one_clock(channels: dict[str, Channel]) -> pd.DataFrame:
    series = {name: pd.Series(x, time, copy=False) for name, (time, x) in channels.items()}
    return pd.DataFrame(series, copy=False).reset_index(names="time")


def read_spikes(
    source: Source,
    columns: Mapping[str, Any] | None = None,
    *,
    units: Collection[Label] | None = None,
    time_unit: str = "s",
) -> pd.DataFrame:
    """Spikes as `unit` and `time` (s), in order of time.

    Parameters
    ----------
    source : path or table
        A table's file or a DataFrame with `time` and optionally `unit`, an `.nwb` file, or a
        pynapple Ts or TsGroup. Where it says that a unit went unobserved, `.attrs["gaps"]` does.
    columns : dict, optional
        `{ours: theirs}`, to rename columns.
    units : Collection, optional
        The ones to keep.
    time_unit : str
        Of the times: "s", "ms", "us" or "min".

    Returns
    -------
    DataFrame
        A row for each spike.

    Examples
    --------
    >>> spikes = nrl.recordings.read_spikes(pd.DataFrame({"time": [0.1, 0.4], "unit": [1, 2]}))
    """
    if format_of(source) == ".nwb":
        table, unobserved = nwb.read_nwb_spikes(source)
    else:
        table, unobserved = _table(source, columns or {}), {}
    gaps = table.attrs.get("gaps", ())
    times = require_named(table, "time", "read_spikes")
    require_filled(times, "Give every spike its time.")
    labels = table["unit"] if "unit" in table else pd.Series(0, table.index)
    require_filled(labels, "Give every spike its unit.")
    spikes = pd.DataFrame({"unit": labels.to_numpy(), "time": clock.seconds(times, time_unit)})
    if units is not None:
        known = {str(label): label for label in labels.unique()}
        units = [known[require_known("unit", str(label), known)] for label in units]
        spikes = spikes[spikes["unit"].isin(units)]
    if len(spikes) < 2:
        raise ValueError(f"The recording has {len(spikes)} spikes. Check the file and the units.")
    clock.require_one_session(np.ptp(spikes["time"].to_numpy()))
    if not spikes["time"].is_monotonic_increasing:
        spikes = spikes.sort_values("time", kind="stable")
    gaps = {*gaps, *(gap for unit in spikes["unit"].unique() for gap in unobserved.get(unit, ()))}
    spikes = spikes.reset_index(drop=True)
    spikes.attrs["gaps"] = tuple(sorted(gaps))
    return spikes
