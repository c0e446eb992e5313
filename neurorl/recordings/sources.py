"""Recordings as plain tables, from files, DataFrames and pynapple's objects."""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing, require_known
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.io import nwb_series as nwb
from neurorl.io.ppd import read_ppd
from neurorl.io.table import read_table
from neurorl.recordings import clock

Source = Any  # a path, a DataFrame or a pynapple object
_COLUMNS = ("time", "signal", "control", "control_time", "unit")


def format_of(source: Source) -> str:
    """A file's suffix, the name of a pynapple class, or nothing."""
    if isinstance(source, str | Path):
        return Path(source).suffix.lower()
    return type(source).__name__ if type(source).__module__.startswith("pynapple") else ""


def renamed(table: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    remedy = "Correct its name."
    taken = {ours: require_column(table, theirs, remedy) for ours, theirs in columns.items()}
    return table.drop(columns=list(columns.values())).assign(**taken)


def named_column(table: pd.DataFrame, name: str, reader: str) -> pd.Series:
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


def _table(source: Source, columns: Mapping[str, Any]) -> pd.DataFrame:
    match format_of(source):
        case ".ppd":
            defaults = {"signal": "analog_1", "control": "analog_2"}
            if columns.get("signal") == "analog_2":
                defaults["control"] = "analog_1"
            return renamed(read_ppd(source), defaults | dict(columns))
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
        return read_table(source, columns, known=_COLUMNS, labels=["unit"])
    if not isinstance(source, pd.DataFrame):
        raise TypeError(
            "A recording is a file, a DataFrame with `time` and `signal`, or a pynapple object; "
            f"got {type(source).__name__}."
        )
    return renamed(source, columns) if columns else source


def read_signal(
    source: Source,
    columns: Mapping[str, Any] | None = None,
    *,
    control: Source = None,
    time_unit: str = "s",
) -> pd.DataFrame:
    """Photometry as `time` (s), `signal` and, if there is one, `control`.

    Channels keep their own timestamps: a cell is empty where only the other was sampled. A source
    that holds only spikes gives what `read_spikes` does.

    Parameters
    ----------
    source : path or table
        A table's file, a `.ppd` or `.nwb` file, a DataFrame, or a pynapple Tsd or TsdFrame. A table
        may time its control in a column `control_time`.
    columns : dict, optional
        {ours: theirs}. In a `.ppd` theirs are `analog_1`, `analog_2`, ...; in NWB a series' name,
        with `:0`, `:1`, ... for its columns. {"control": None} ignores the control.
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
    ignores_control = named.get("control", "") is None or control is not None
    control_name = named.pop("control", None) if ignores_control else None
    if format_of(source) == ".nwb":
        if not named and nwb.holds_only_spikes(source):
            return read_spikes(source)
        by_role = nwb.read_nwb_channels(source, named, with_control=not ignores_control)
        channels = {
            name: _channel(pd.DataFrame({"time": x.index, name: x.to_numpy()}), name, time_unit)
            for name, x in by_role.items()
        }
    else:
        table = _table(source, named)
        if is_spikes(table):
            return read_spikes(table, time_unit=time_unit)
        names = ["signal", "control"] if "control" in table and not ignores_control else ["signal"]
        channels = {name: _channel(table, name, time_unit) for name in names}
        unused = table.columns.difference(_COLUMNS)
        if len(unused) and not ("control" in table or ignores_control):
            warnings.warn(
                f"There is no column 'control'. If it is one of {listing(unused)}, say so with "
                "--column control=THEIRS, or columns={'control': ...} in read_signal.",
                stacklevel=2,
            )
    if control is not None:
        table = _table(control, {"control": control_name} if control_name else {})
        channels["control"] = _channel(
            table, "control" if "control" in table else "signal", time_unit
        )
    return _on_one_clock(channels)


def _channel(table: pd.DataFrame, name: str, unit: str) -> tuple[np.ndarray, np.ndarray]:
    clock_name = "control_time" if name == "control" and "control_time" in table else "time"
    times, values = (named_column(table, x, "read_signal") for x in (clock_name, name))
    if values.hasnans:
        times, values = times[values.notna()], values.dropna()
    require_filled(times, "Give every sample its time.")
    time = clock.seconds(times, unit)
    clock.require_sampled(name, values, time)
    return time, numbers_of(values)


def _on_one_clock(channels: dict[str, tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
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
    from_nwb = format_of(source) == ".nwb"
    table, unobserved = (
        nwb.read_nwb_spikes(source) if from_nwb else (_table(source, columns or {}), {})
    )
    gaps = table.attrs.get("gaps", ())
    times = named_column(table, "time", "read_spikes")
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
