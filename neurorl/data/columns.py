"""Columns as arrays, or an error that names the rows."""

import numpy as np
import pandas as pd

from neurorl._checks import listing, rows_of, source_of, suggestion

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def require_column(table: pd.DataFrame, name: str, remedy: str = "") -> pd.Series:
    if name not in table.columns:
        remedy = remedy or (
            f"Say which column it is with --column {name}=THEIRS, "
            f"or columns={{{name!r}: ...}} in read_trials."
        )
        raise ValueError(
            f"{source_of(table)}There is no column {name!r}.{suggestion(name, table.columns)} "
            f"The columns are: {listing(table.columns, 30)}. {remedy}"
        )
    if isinstance(column := table[name], pd.DataFrame):
        raise ValueError(f"{source_of(table)}Several columns are called {name!r}. Keep one.")
    return column


def require_filled(values: pd.Series, remedy: str) -> None:
    if values.hasnans:
        where = rows_of(values, values.isna())
        raise ValueError(f"Column {values.name!r} is empty in {where}. {remedy}")


def numbers_of(values: pd.Series) -> np.ndarray:
    """Finite numbers, with NaN where a cell is empty. TRUE and FALSE count as 1 and 0."""
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        bad = np.isinf(numbers)
    else:
        text = values.astype("str").str.strip().str.lower()
        numbers = pd.to_numeric(text, errors="coerce").fillna(text.map(_TRUTHS)).to_numpy(float)
        bad = ~np.isfinite(numbers) & values.notna().to_numpy()
    if bad.any():
        raise ValueError(
            f"Column {values.name!r} must hold finite numbers, but has "
            f"{listing(map(repr, values[bad].unique().tolist()), 4)} in {rows_of(values, bad)}. "
            "Correct those cells."
        )
    return numbers


def truths_of(values: pd.Series, if_empty: bool) -> np.ndarray:
    numbers = numbers_of(values)
    if (bad := ~np.isnan(numbers) & (numbers != 0) & (numbers != 1)).any():
        raise ValueError(
            f"Column {values.name!r} must be 0 or 1 (or FALSE or TRUE), but has "
            f"{numbers[bad][0]:g} in {rows_of(values, bad)}. Recode it."
        )
    return np.where(np.isnan(numbers), if_empty, numbers == 1)
