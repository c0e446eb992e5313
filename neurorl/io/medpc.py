"""MED-PC's annotated files: for each session a header, and then arrays called A to Z.

Only the program that ran knows what an array means, so the user names each one.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.io.files import parsing
from neurorl.io.names import Wanted, fold
from neurorl.io.understood import warn

_SEAL = -987.987  # programs end an array with this
_FEWEST_PADDED = 10  # rows of zeros at the end, to be taken for an array's unused part


class _Session(NamedTuple):
    labels: dict[str, str]
    arrays: dict[str, np.ndarray]


def is_medpc(text: str) -> bool:
    keys = {line.partition(":")[0].strip() for line in text[:5000].splitlines()}
    return {"Start Date", "Subject", "Box"} <= keys


def _sessions(text: str) -> list[_Session]:
    headers: list[dict[str, str]] = []
    arrays: list[dict[str, list[float]]] = []
    values: list[float] = []
    with parsing("a MED-PC file"):
        for number, line in enumerate(text.splitlines(), 1):
            key, _, rest = (x.strip() for x in line.partition(":"))
            if key == "Start Date":
                headers.append({})
                arrays.append({})
            if key.isdigit():
                if int(key) != len(values):
                    raise ValueError(f"line {number} goes on from entry {key}, not {len(values)}")
                values += map(float, rest.replace(",", ".").split())
            elif re.fullmatch("[A-Z]", key) and not rest:
                arrays[-1][key] = values = []
            elif headers:
                headers[-1][key] = rest
    return [
        _Session(
            {
                "subject": header.get("Subject") or f"box {header.get('Box')}",
                "session": f"{header['Start Date']} {header.get('Start Time', '')}".strip(),
            },
            {k: np.array(x[: x.index(_SEAL)] if _SEAL in x else x) for k, x in named.items()},
        )
        for header, named in zip(headers, arrays, strict=True)
    ]


def _described(sessions: list[_Session]) -> str:
    sizes = listing((f"{name} ({len(x):,})" for name, x in sessions[0].arrays.items()), 26)
    return f"This is a MED-PC log, not a table. Its arrays are: {sizes or 'none'}."


def read_medpc_trials(text: str, wanted: Wanted) -> pd.DataFrame:
    """The arrays that were named, as columns with an entry for each trial."""
    tables = []
    for labels, arrays in (sessions := _sessions(text)):
        named = {name: x for name, x in arrays.items() if fold(name) in wanted.named}
        if not named:
            raise ValueError(
                f"{_described(sessions)} Name those with an entry for each trial, as in "
                "--column choice=A --column reward=B."
            )
        if len({len(x) for x in named.values()}) > 1:
            listed = listing(f"{name} has {len(x)}" for name, x in named.items())
            raise ValueError(f"The arrays must have one entry for each trial, but {listed}.")
        table = pd.DataFrame(named)
        n_used = len(np.trim_zeros(table.any(axis=1).to_numpy(int), "b"))
        if len(table) - n_used >= _FEWEST_PADDED:
            warn("Rows of zeros at the end of MED-PC's arrays are taken as unused, and left out.")
            table = table[:n_used]
        tables.append(table.assign(**labels))
    return pd.concat(tables, ignore_index=True)


def read_medpc_events(text: str, names: Collection[str]) -> pd.DataFrame:
    """`A` is an array of times. `A.011` is those of its entries TIME.CODE that end in .011."""
    tables = []
    for labels, arrays in (sessions := _sessions(text)):
        if not names or any(not re.fullmatch(r"[A-Z](\.\d+)?", x) for x in names):
            raise ValueError(
                f"{_described(sessions)} Name each event's array of times, as in --event cue=A; or "
                "the array and the code after its decimal point, as in --event cue=A.011."
            )
        for name in names:
            letter, _, code = name.partition(".")
            if letter not in arrays:
                raise ValueError(f"There is no array {letter}. {_described(sessions)}")
            times = np.trim_zeros(arrays[letter], "b")
            if code:
                times = np.floor(times[np.abs(times % 1 - float(f"0.{code}")) < 1e-6])
            if (np.diff(times) < 0).any():
                raise ValueError(f"The entries of {name} do not rise, so they are not times.")
            tables.append(pd.DataFrame({"time": times, "event": name, **labels}))
    return pd.concat(tables, ignore_index=True)
