"""Read tables of scores."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from neurorl.io.table import read_table

_LABELS = ("algorithm", "model", "task", "target", "run", "subject")


def read_scores(path: str | Path, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read a file of scores.

    Parameters
    ----------
    path : str or Path
        A table in any format that `read_trials` takes.
    columns : dict, optional
        `{ours: theirs}`, to rename columns.

    Returns
    -------
    DataFrame
        The table, for `compare`.

    Examples
    --------
    >>> pd.DataFrame({"algorithm": "a", "run": [1, 2], "score": 0.5}).to_csv("s.csv")
    >>> len(nrl.read_scores("s.csv"))
    2
    """
    return read_table(path, columns, (*_LABELS, "score", "step", "n", "r2"), _LABELS)


def read_reference(path: str | Path) -> pd.DataFrame:
    """Each task's `low` and `high` reference scores, for normalising."""
    return read_table(path, None, ("task", "target", "low", "high"), ("task", "target"))
