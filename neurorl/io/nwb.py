"""Open NWB files through pynwb, and read their trials."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import SOURCE, import_extra

_AIND = ["animal_response", "rewarded_historyL", "rewarded_historyR"]


@contextmanager
def opened(path: str | Path) -> Iterator[Any]:
    pynwb = import_extra("pynwb", "nwb")
    Path(path).stat()
    if not pynwb.NWBHDF5IO.can_read(str(path)):
        raise ValueError(f"{path} is not an NWB 2 file, or was cut short. Copy or export it again.")
    with pynwb.NWBHDF5IO(str(path), "r") as file:
        yield file.read()


def read_nwb_trials(path: str | Path) -> pd.DataFrame:
    """The trials table's plain columns, with `subject`, `session` (its start) and `trial`."""
    with opened(path) as nwb:
        if nwb.trials is None:
            raise ValueError(f"{path} has no trials table. Give the trials in a file of their own.")
        table = nwb.trials.to_dataframe(index=True)
        keys = {
            "subject": getattr(nwb.subject, "subject_id", None),
            "session": nwb.session_start_time.strftime("%Y-%m-%d_%H-%M-%S"),
            "trial": np.arange(1, len(table) + 1),
        }
    table = table[[name for name, x in table.items() if x.dtype != object or _all_scalar(x)]]
    added = {name: x for name, x in keys.items() if name not in table and x is not None}
    table = table.assign(**added)[[*added, *table.columns]]
    table.index = pd.MultiIndex.from_product([[str(path)], keys["trial"]], names=SOURCE)
    return _with_aind_meanings(table) if set(_AIND) <= set(table.columns) else table


def _all_scalar(values: pd.Series) -> bool:
    return all(map(pd.api.types.is_scalar, values))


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
    return table.assign(**{name: x for name, x in meanings.items() if name not in table})
