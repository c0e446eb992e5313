"""A fit's estimates as lmfit's `Parameters`."""

from typing import Any

import lmfit
import numpy as np
import pandas as pd

from neurorl.engine.model import Model


class SubjectParameters(lmfit.Parameters):
    """With one subject, its estimates; with several, their medians, and `[subject]` gives its own.

    `simulate` and `replay` take each subject's own values from it, not the medians.
    """

    table: pd.DataFrame
    _subjects: dict[Any, lmfit.Parameters]

    @classmethod
    def of(cls, table: pd.DataFrame, model: Model) -> lmfit.Parameters:
        if len(table) == 1:
            return _fill(lmfit.Parameters(), table.iloc[0], model)
        names = [name for name in model.parameters if name in table.columns]
        found = _fill(cls(), table[names].median(), model)
        found.table = table
        found._subjects = {
            row["subject"]: _fill(lmfit.Parameters(), row, model) for _, row in table.iterrows()
        }
        return found

    def __missing__(self, subject: Any) -> lmfit.Parameters:
        return getattr(self, "_subjects", {})[subject]


def _fill(found: Any, row: pd.Series, model: Model) -> Any:
    for name, declared in model.parameters.items():
        if name in row:
            found.add(name, float(row[name]), name in model.free, *declared.valid)
            error = row.get(f"{name}_se", np.nan)
            found[name].stderr = None if np.isnan(error) else error
    return found
