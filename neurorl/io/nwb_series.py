"""Time series and spikes from NWB files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import import_extra, listing, require_known
from neurorl.io.nwb import opened

_CONTROL_NAME = re.compile(r"control|isos|reference|(?<!\d)4(05|10|15)(?!\d)", re.IGNORECASE)
_LONGEST_ISOSBESTIC_NM = 440


class _Channel(NamedTuple):
    series: Any
    column: int
    is_control: bool


def _channels(nwb: Any) -> dict[str, _Channel]:
    """Every column of every numeric time series: `name`, or `name:0`, `name:1`, ..."""
    time_series = import_extra("pynwb", "nwb").TimeSeries
    every = [x for x in nwb.objects.values() if isinstance(x, time_series)]
    every = [x for x in every if x.data.dtype.kind in "fiu" and x.data.ndim <= 2]
    by_name, names = {}, [x.name for x in every]
    for series in every:
        name = series.name
        name = f"{series.parent.name}/{name}" if names.count(name) > 1 else name
        width = series.data.shape[1] if series.data.ndim == 2 else 1
        wavelengths = _excitation(series)
        for k in range(width):
            if len(wavelengths) == width:
                is_control = wavelengths[k] <= _LONGEST_ISOSBESTIC_NM
            else:
                is_control = bool(_CONTROL_NAME.search(series.name))
            by_name[name if width == 1 else f"{name}:{k}"] = _Channel(series, k, is_control)
    return dict(sorted(by_name.items()))


def _excitation(series: Any) -> list[float]:
    """The wavelength of each column, where ndx-fiber-photometry records it."""
    region = getattr(series, "fiber_photometry_table_region", None)
    if region is None or "excitation_wavelength_in_nm" not in region.table.colnames:
        return []
    return [region.table["excitation_wavelength_in_nm"][row] for row in region.data[:]]


def _photometry(channels: Mapping[str, _Channel]) -> list[str]:
    return [k for k, x in channels.items() if "Photometry" in x.series.neurodata_type]


def _roles(
    path: str | Path, channels: dict[str, _Channel], named: Mapping[str, str], with_control: bool
) -> dict[str, str]:
    roles = {k: require_known("series", name, channels) for k, name in named.items()}
    others = [name for name in _photometry(channels) or channels if name not in roles.values()]
    for role in ["signal", "control"] if with_control else ["signal"]:
        fitting = [name for name in others if channels[name].is_control == (role == "control")]
        fitting = [name for name in fitting if name.lower() == role] or fitting
        if role in roles or (role == "control" and not fitting):
            continue
        if len(fitting) != 1:
            raise ValueError(
                f"{path}: cannot tell which series is the {role}. It has: "
                f"{listing(channels, 30) or 'none'}. Name it with --column {role}=SERIES, or "
                f"columns={{{role!r}: ...}} in read_signal."
            )
        roles[role] = fitting[0]
    return roles


def read_nwb_channels(
    path: str | Path, named: Mapping[str, str], with_control: bool
) -> dict[str, pd.Series]:
    """`signal`, and `control` if there is one, in their units and indexed by their own times."""
    by_role = {}
    with opened(path) as nwb:
        channels = _channels(nwb)
        for role, name in _roles(path, channels, named, with_control).items():
            series, column, _ = channels[name]
            values = series.get_data_in_units()
            values = values[:, column] if values.ndim == 2 else values
            by_role[role] = pd.Series(values, np.asarray(series.get_timestamps()), float, name)
    return by_role


def holds_only_spikes(path: str | Path) -> bool:
    with opened(path) as nwb:
        channels = _channels(nwb)
        return nwb.units is not None and not (_photometry(channels) or "signal" in channels)


def read_nwb_spikes(path: str | Path) -> tuple[pd.DataFrame, dict[int, list[tuple[float, float]]]]:
    """`unit` and `time` for every spike, and the intervals in which each unit went unobserved."""
    with opened(path) as nwb:
        if nwb.units is None or "spike_times" not in nwb.units.colnames:
            raise ValueError(f"{path} has no units table with spike times.")
        ragged = nwb.units["spike_times"]
        counts = np.diff(ragged.data[:].astype(int), prepend=0)
        units = np.repeat(nwb.units.id[:], counts)
        unobserved = {}
        if "obs_intervals" in nwb.units.colnames:
            for unit, seen in zip(nwb.units.id[:], nwb.units["obs_intervals"][:], strict=True):
                edges = np.concatenate([[-np.inf], np.ravel(seen), [np.inf]]).reshape(-1, 2)
                unobserved[unit] = [(begin, end) for begin, end in edges.tolist() if begin < end]
        return pd.DataFrame({"unit": units, "time": ragged.target.data[:]}), unobserved
