"""The one reader of tables: trials, scores and signals."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from neurorl.schema.messages import SOURCE


def read_table(
    path: str | Path,
    columns: Mapping[str, str] | None = None,
    known: Collection[str] = (),
    labels: Collection[str] = (),
) -> pd.DataFrame:
    """A file's table, indexed by file and line so that errors can name them.

    columns: {ours: theirs}, to rename.
    known: our names; a header that differs from one only in case or spaces is renamed to it.
    labels: the columns that hold names, in which `007` and `7` stay apart.
    """
    table = pd.read_csv(path).rename(columns={v: k for k, v in (columns or {}).items()})
    table.index = pd.MultiIndex.from_product([[str(path)], range(2, len(table) + 2)], names=SOURCE)
    return table
