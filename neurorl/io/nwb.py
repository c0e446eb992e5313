"""Open NWB files through pynwb, and read their trials and events."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import counted, import_extra, listing
from neurorl.io.files import BYTES_PER_CELL, naming, parsing, require_file, require_memory
from neurorl.io.understood import say, warn

_AIND = ["animal_response", "rewarded_historyL", "rewarded_historyR"]


@contextmanager
def opened(path: str | Path) -> Iterator[Any]:
    pynwb = import_extra("pynwb", "nwb")
    path = require_file(path)
    with naming(path), ExitStack() as stack:
        with parsing("an NWB 2 file"):
            nwb = stack.enter_context(pynwb.NWBHDF5IO(str(path), "r")).read()
        yield nwb


def labels_of(nwb: Any) -> dict[str, str]:
    """`subject`, if the file names one, and its start as the `session`."""
    subject = getattr(nwb.subject, "subject_id", None)
    session = nwb.session_start_time.strftime("%Y-%m-%d_%H-%M-%S")
    return {"subject": subject, "session": session} if subject else {"session": session}


def invalid_times(nwb: Any) -> list[tuple[float, float]]:
    if nwb.invalid_times is None:
        return []
    starts, stops = (nwb.invalid_times[name].data[:] for name in ("start_time", "stop_time"))
    return [(float(a), float(b)) for a, b in zip(starts, stops, strict=True)]


def unique_names(things: list[Any]) -> dict[str, Any]:
    """Each by its name, after as many of its parents' as tell it from the others."""
    paths = []
    for thing in things:
        paths.append([thing.name])
        while (thing := thing.parent) is not None and thing.parent is not None:
            paths[-1].insert(0, thing.name)
    named = {}
    for thing, path in zip(things, paths, strict=True):
        depth = 1
        while depth < len(path) and sum(x[-depth:] == path[-depth:] for x in paths) > 1:
            depth += 1
        name = "/".join(path[-depth:])
        while name in named:  # as in both `acquisition` and `stimulus`, which have no object
            name += "'"
        named[name] = thing
    return dict(sorted(named.items()))


def read_nwb_trials(path: str | Path) -> pd.DataFrame:
    with opened(path) as nwb:
        if nwb.trials is None:
            raise ValueError("It has no trials table. Give the trials in a file of their own.")
        return trials_of(nwb)


def trials_of(nwb: Any) -> pd.DataFrame:
    """The trials table's columns, with `subject`, `session` and `trial`."""
    n_cells = sum(getattr(x.data, "size", 0) for x in nwb.trials.columns)
    require_memory(BYTES_PER_CELL * n_cells, len(nwb.trials))
    table = pd.DataFrame(_single_values(nwb.trials)).reset_index(drop=True)
    keys = labels_of(nwb) | {"trial": np.arange(1, len(table) + 1)}
    added = {name: x for name, x in keys.items() if name not in table}
    table = table.assign(**added)[[*added, *table.columns]]
    invalid = np.zeros(len(table), bool)
    for start, stop in invalid_times(nwb):
        invalid |= (table["start_time"] < stop) & (table["stop_time"] > start)
    if invalid.any() and "invalid" not in table:
        table["invalid"] = invalid
        warn(
            f"The file marks the time of {counted(int(invalid.sum()), 'trial')} as invalid. To "
            "leave them out, say --where 'not invalid'."
        )
    return _with_aind_meanings(table) if set(_AIND) <= set(table.columns) else table


def _single_values(trials: Any) -> dict[str, pd.Series]:
    """A ragged column gives each trial's only value; or, if it holds times, the first."""
    columns, others = {}, []
    for name, cells in trials.to_dataframe(index=True).items():
        if cells.dtype != object or all(map(pd.api.types.is_scalar, cells)):
            columns[name] = cells.map(lambda x: x.decode() if isinstance(x, bytes) else x)
            continue
        is_flat = all(all(map(pd.api.types.is_scalar, x)) for x in cells)
        is_single = is_flat and max(map(len, cells)) <= 1
        if is_single or (is_flat and name.endswith(("_time", "_times"))):
            columns[name] = pd.Series([x[0] if len(x) else np.nan for x in cells], cells.index)
            if not is_single:
                say(f"Of the several {name} in a trial, the first is taken.")
        else:
            others.append(name)
    if others:
        say(f"Left out, for holding lists: {listing(map(repr, others))}.")
    return columns


def events_of(nwb: Any) -> dict[str, np.ndarray]:
    """The times of each kind of event that is kept outside the trials table."""
    pynwb = import_extra("pynwb", "nwb")
    found = {}
    for thing in nwb.objects.values():
        kind = getattr(thing, "neurodata_type", "")
        if thing is nwb.trials or thing is nwb.invalid_times:
            continue
        if isinstance(thing, pynwb.epoch.TimeIntervals):
            found[thing.object_id] = thing["start_time"].data, None
        elif kind == "EventsTable":
            names = [x for x in ("event_type", "label") if x in thing.colnames]
            found[thing.object_id] = thing["timestamp"].data, thing[names[0]][:] if names else None
        elif kind == "AnnotationSeries":
            found[thing.object_id] = thing.get_timestamps(), thing.data[:]
        elif kind == "LabeledEvents":
            found[thing.object_id] = thing.timestamps, np.asarray(thing.labels)[thing.data[:]]
        elif kind == "IntervalSeries":  # positive at each start, negative at each end
            found[thing.object_id] = np.asarray(thing.get_timestamps())[thing.data[:] > 0], None
        elif kind == "Events":
            found[thing.object_id] = thing.timestamps, None
        elif is_event_series(thing):
            found[thing.object_id] = thing.get_timestamps(), None
    events = {}
    for name, thing in unique_names([nwb.objects[key] for key in found]).items():
        times, kinds = found[thing.object_id]
        require_memory(BYTES_PER_CELL * len(times), len(times))
        times = np.asarray(times[:], float)
        if kinds is None:
            events[name] = times
            continue
        for kind in pd.unique(np.asarray(kinds)):
            label = f"{name}/{kind}" if str(kind) in events else str(kind)
            events[label] = times[np.asarray(kinds) == kind]
    return events


def is_event_series(thing: Any) -> bool:
    return getattr(thing.parent, "neurodata_type", "") == "BehavioralEvents"


def _with_aind_meanings(table: pd.DataFrame) -> pd.DataFrame:
    """The Allen Institute's foraging task keeps rewards and free water in a column for each side.

    Free water draws the mouse to a spout, so such a trial is forced: it teaches, with the water at
    the chosen spout as its reward, but is not scored as a choice.
    """
    response = table["animal_response"]
    free = table.reindex(columns=["auto_waterL", "auto_waterR"], fill_value=0).eq(1).to_numpy()
    earned = table[["rewarded_historyL", "rewarded_historyR"]].eq(1).any(axis=1)
    collected = (free[:, 0] & (response == 0)) | (free[:, 1] & (response == 1))
    meanings = {
        "choice": response.mask(response == 2),
        "reward": (earned | collected).astype(float),
        "forced": free.any(axis=1).astype(int),
    }
    say("The choice, the reward and forced trials are as in the Allen Institute's foraging task.")
    return table.assign(**{name: x for name, x in meanings.items() if name not in table})
