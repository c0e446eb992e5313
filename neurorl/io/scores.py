"""Read tables of scores."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from neurorl.io.table import read_table

_LABELS = ("algorithm", "model", "task", "target", "run", "subject")


def read_scores(path: str | Path, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A file's scores, for `compare`. `columns` is `{ours: theirs}`, to rename."""
    return read_table(path, columns, (*_LABELS, "score", "step", "n", "r2"), _LABELS)


def read_reference(path: str | Path) -> pd.DataFrame:
    """Each task's `low` and `high` reference scores, for normalising."""
    return read_table(path, None, ("task", "target", "low", "high"), ("task", "target"))
