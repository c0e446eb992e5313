"""Write CSV files in which no text can run as a formula."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow.csv

# Text that a spreadsheet would run as a formula. A signed number is safe.
FORMULA = r"(?:[=@\t\r]|[+-](?![\d.]+(?:[eE][+-]?\d+)?$).)"


def _inert(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values
    codes, distinct = pd.factorize(values)
    text = pd.Series(list(map(str, distinct)), dtype="str")
    safe = text.mask(text.str.match(FORMULA), "'" + text)
    return pd.Series(safe.array.take(codes, allow_fill=True), values.index)


def write_csv(tables: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write a table, or several with the same columns one below the other.

    Text that looks like a formula gets a leading apostrophe, which `read_table` takes off.
    """
    with open(path, "wb") as file:
        for k, table in enumerate([tables] if isinstance(tables, pd.DataFrame) else tables):
            if k == 0:
                names = _inert(pd.Series(table.columns, dtype=object))
                pd.DataFrame(columns=names).to_csv(file, index=False, lineterminator="\n")
            columns = [pyarrow.array(_inert(x), from_pandas=True) for _, x in table.items()]
            options = pyarrow.csv.WriteOptions(include_header=False)  # ten times as fast as pandas
            pyarrow.csv.write_csv(pyarrow.table(columns, list(names)), file, options)
