"""Time series and spikes from NWB files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import counted, import_extra, listing, require_known
from neurorl.io.files import BYTES_PER_CELL, require_memory
from neurorl.io.nwb import invalid_times, is_event_series, opened, unique_names
from neurorl.io.understood import say, warn

_LIGHT = r"photometr|fluor|d_?f_?/?f|dlight|grab|gcamp|dopamine|(?<!\d)(46[05]|47[03]|490)(?!\d)"
_SIGNAL_NAME = re.compile(rf"{_LIGHT}|^(raw_?)?(signal|da)$", re.IGNORECASE)
_CONTROL_NAME = re.compile(
    r"isos|(?<![a-z])iso(?![a-z])|(?<!\d)4(05|10|15)(?!\d)|^(raw_?)?(control|reference)$",
    re.IGNORECASE,
)
_MAYBE_CONTROL = re.compile(r"control|ctrl|reference", re.IGNORECASE)
_NOT_LIGHT = re.compile(r"laser|command|voltage|opto|stim", re.IGNORECASE)
LONGEST_ISOSBESTIC = 440  # nm


class _Channel(NamedTuple):
    series: Any
    column: int
    role: str  # "signal" or "control", where the file makes that plain
    fibre: Any  # what a signal shares with its control


def _channels(nwb: Any) -> dict[str, _Channel]:
    """Every column of every numeric time series: `name`, or `name:0`, `name:1`, ..."""
    time_series = import_extra("pynwb", "nwb").TimeSeries
    every = [x for x in nwb.objects.values() if isinstance(x, time_series)]
    every = [x for x in every if x.data.dtype.kind in "fiu" and x.data.ndim <= 2]
    by_name = {}
    for name, series in unique_names([x for x in every if not is_event_series(x)]).items():
        width = series.data.shape[1] if series.data.ndim == 2 else 1
        described = _fibres(series)
        for k in range(width):
            role, fibre = _role_by_name(series), (width, k)
            if len(described) == width:
                wavelength, fibre = described[k]
                role = "control" if wavelength <= LONGEST_ISOSBESTIC else "signal"
            by_name[name if width == 1 else f"{name}:{k}"] = _Channel(series, k, role, fibre)
    return by_name


def _role_by_name(series: Any) -> str:
    name, is_photometry = series.name, "Photometry" in series.neurodata_type
    if _NOT_LIGHT.search(name) and not is_photometry:
        return ""
    is_light = is_photometry or _SIGNAL_NAME.search(name)
    if _CONTROL_NAME.search(name) or (is_light and _MAYBE_CONTROL.search(name)):
        return "control"
    return "signal" if is_light else ""


def _fibres(series: Any) -> list[tuple[float, Any]]:
    """The wavelength and the fibre of each column, where ndx-fiber-photometry records them."""
    region = getattr(series, "fiber_photometry_table_region", None)
    if region is None or "excitation_wavelength_in_nm" not in region.table.colnames:
        return []
    table = region.table
    return [
        (table["excitation_wavelength_in_nm"][row], table["optical_fiber"][row].name)
        for row in region.data[:]
    ]


def _photometry(channels: Mapping[str, _Channel]) -> list[str]:
    return [k for k, x in channels.items() if "Photometry" in x.series.neurodata_type]


def _doubt(role: str, channels: Mapping[str, _Channel]) -> ValueError:
    message = (
        f"Cannot tell which series is the {role}. It has: {listing(channels, 30) or 'none'}. Name "
        f"it with --column {role}=SERIES, or columns={{{role!r}: ...}} in read_signal."
    )
    if role == "control":
        message += " If there is none, say --no-control."
    return ValueError(message)


def _signal(channels: dict[str, _Channel], control: str | None) -> str:
    """The one series that could be the signal, if its type or name says that it is photometry."""
    names = [x for x in _photometry(channels) or channels if x != control]
    names = [x for x in names if channels[x].role != "control"]
    names = [x for x in names if x.lower() == "signal"] or names
    if len(names) != 1 or channels[names[0]].role != "signal":
        raise _doubt("signal", channels)
    return names[0]


def _control(channels: dict[str, _Channel], signal: str) -> str | None:
    others = [x for x in channels if x != signal]
    controls = [x for x in others if channels[x].role == "control"]
    controls = [x for x in controls if x in _photometry(channels)] or controls
    own = [x for x in controls if channels[x].fibre == channels[signal].fibre]
    if len(own := [x for x in own if x.lower() == "control"] or own) == 1:
        return own[0]
    if controls or any(map(_MAYBE_CONTROL.search, others)):
        raise _doubt("control", channels)
    if others := [x for x in _photometry(channels) if x != signal]:
        warn(f"If the control is one of {listing(others)}, say so with --column control=SERIES.")
    return None


def read_nwb_channels(
    path: str | Path, named: Mapping[str, str], with_control: bool
) -> dict[str, pd.Series]:
    """`signal`, and `control` if there is one, in their units and indexed by their own times.

    Samples in the file's `invalid_times` are empty.
    """
    by_role: dict[str, pd.Series] = {}
    with opened(path) as nwb:
        channels, invalid = _channels(nwb), invalid_times(nwb)
        roles = {k: require_known("series", name, channels) for k, name in named.items()}
        roles["signal"] = roles.get("signal") or _signal(channels, roles.get("control"))
        if with_control and (
            control := roles.get("control") or _control(channels, roles["signal"])
        ):
            roles["control"] = control
        for role in (role for role in ("signal", "control") if role in roles):
            series, column, *_ = channels[roles[role]]
            n_samples = len(series.data)
            require_memory(BYTES_PER_CELL * (series.data.size + n_samples), n_samples)
            values = np.asarray(series.get_data_in_units(), float)
            values = values[:, column] if values.ndim == 2 else values
            time = np.asarray(series.get_timestamps())
            for start, stop in invalid:
                values[(time >= start) & (time <= stop)] = np.nan
            by_role[role] = pd.Series(values, time, float, roles[role])
        if invalid:
            say(f"Left out: {counted(len(invalid), 'interval')} that the file marks as invalid.")
    return by_role


def holds_only_spikes(path: str | Path) -> bool:
    with opened(path) as nwb:
        channels = _channels(nwb)
        return nwb.units is not None and not (_photometry(channels) or "signal" in channels)


def read_nwb_spikes(path: str | Path) -> tuple[pd.DataFrame, dict[int, list[tuple[float, float]]]]:
    """`unit` and `time` for every spike, and the intervals in which each unit went unobserved."""
    with opened(path) as nwb:
        if nwb.units is None or "spike_times" not in nwb.units.colnames:
            raise ValueError("It has no units table with spike times.")
        ragged = nwb.units["spike_times"]
        require_memory(2 * BYTES_PER_CELL * len(ragged.target.data), len(ragged.target.data))
        counts = np.diff(ragged.data[:].astype(int), prepend=0)
        units = np.repeat(nwb.units.id[:], counts)
        invalid = invalid_times(nwb)
        unobserved = {unit: list(invalid) for unit in nwb.units.id[:]}
        if "obs_intervals" in nwb.units.colnames:
            for unit, seen in zip(nwb.units.id[:], nwb.units["obs_intervals"][:], strict=True):
                edges = np.concatenate([[-np.inf], np.ravel(seen), [np.inf]]).reshape(-1, 2)
                unobserved[unit] += [(begin, end) for begin, end in edges.tolist() if begin < end]
        return pd.DataFrame({"unit": units, "time": ragged.target.data[:]}), unobserved
