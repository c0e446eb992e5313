"""The one reader of tables: trials, scores and signals."""

from collections.abc import Collection, Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from neurorl._checks import SOURCE, listing
from neurorl.data.columns import require_column
from neurorl.io.cells import fold, one_spelling, tidy
from neurorl.io.delimited import read_delimited
from neurorl.io.matlab import read_matlab
from neurorl.io.nwb import read_nwb_trials


def read_table(
    path: str | Path,
    columns: Mapping[str, str] | None = None,
    known: Collection[str] = (),
    labels: Collection[str] = (),
) -> pd.DataFrame:
    """A CSV, xlsx, Parquet or MATLAB file's table, indexed by file and line for errors to name.

    columns: {ours: theirs}, to rename.
    known: our names; a header that differs from one only in case or spaces is renamed to it.
    labels: the columns that hold names, in which `007` and `7` stay apart.
    """
    path, columns = Path(path).expanduser(), columns or {}
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    wanted = {fold(name) for name in [*known, *labels, *columns.values()]}
    as_text = {fold(columns.get(name, name)) for name in labels}
    try:
        table, separator = _load(path, wanted, as_text)
    except (ValueError, BadZipFile, EOFError) as error:
        raise ValueError(f"{path}: {str(error).strip().removeprefix(f'{path}: ')}") from error
    return tidy_table(table, path, columns, known, labels, comma_is_decimal=separator == ";")


def tidy_table(
    table: pd.DataFrame,
    path: Path,
    columns: Mapping[str, str],
    known: Collection[str],
    labels: Collection[str],
    comma_is_decimal: bool = False,
) -> pd.DataFrame:
    """Give raw cells, indexed by line, our column names and their meanings."""
    codes = [np.zeros(len(table), np.int8), np.arange(len(table))]
    table.index = pd.MultiIndex(
        [[str(path)], table.index], codes, names=SOURCE, verify_integrity=False
    )
    table = _rename(table, columns, [*known, *labels])
    tidied = {name: tidy(x, name in labels, comma_is_decimal) for name, x in table.items()}
    tidied |= {name: one_spelling(tidied[name]) for name in {*known, *labels, *columns} & {*tidied}}
    table = pd.DataFrame(tidied, copy=False)
    if (blank := table.isna().all(axis=1)).any():
        table = table[~blank].apply(_whole_again)
    if table.empty:
        raise ValueError(f"{path}: There are no rows below the header.")
    return table


def _whole_again(values: pd.Series) -> pd.Series:
    """Empty rows turn whole numbers into floats."""
    is_whole = values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all()
    return values.astype(int) if is_whole else values


def _load(path: Path, wanted: set[str], as_text: set[str]) -> tuple[pd.DataFrame, str]:
    kind = path.suffix.lower()
    if kind in (".xlsx", ".xlsm"):
        return read_delimited(_sheet(path, wanted).encode(), wanted, as_text)
    if kind == ".nwb":
        return read_nwb_trials(path).droplevel("file"), ","
    if kind in (".parquet", ".pq", ".mat"):
        table = read_matlab(path, wanted, as_text) if kind == ".mat" else pd.read_parquet(path)
        table = table.reset_index(drop=not any(table.index.names))
        return table.set_axis(pd.RangeIndex(1, len(table) + 1)), ","
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        return read_delimited(file.handle.read(), wanted, as_text)


def _sheet(path: Path, wanted: set[str]) -> str:
    """The workbook's one sheet with the table, as text."""
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    merit = {k: len(wanted & {*map(fold, x.head(60).to_numpy().flat)}) for k, x in filled.items()}
    chosen = [name for name in filled if merit[name] == max(merit.values())]
    if len(chosen) > 1:
        raise ValueError(
            f"The sheets {listing(chosen)} could each be the table. Stack them in one sheet, or "
            "save each as a file of its own."
        )
    return filled[chosen[0]].to_csv(header=False, index=False) if chosen else ""


def _rename(table: pd.DataFrame, columns: Mapping[str, str], known: list[str]) -> pd.DataFrame:
    headers = [str(name).strip() or f"column {k + 1}" for k, name in enumerate(table.columns)]
    table, renamed = table.set_axis(headers, axis=1), {}
    claimed = {fold(theirs) for theirs in columns.values()}
    for ours in dict.fromkeys([*columns, *known]):
        theirs = columns.get(ours, ours)
        matches = [name for name in headers if fold(name) == fold(theirs)]
        if ours in columns and theirs in matches:
            matches = [name for name in matches if name == theirs]
        if ours in columns and not matches:
            require_column(table, theirs, f"Correct the name given for {ours!r}.")
        if len(matches) > 1:
            where = table.index.levels[0][0]
            raise ValueError(f"{where}: Several columns are called {theirs!r}. Keep one.")
        if matches and (ours in columns or fold(ours) not in claimed):
            renamed[ours] = matches[0]
    renames = {}
    for k, header in enumerate(headers):
        names = [ours for ours, theirs in renamed.items() if theirs == header]
        taken = header in renamed or header in renames
        for name in names or [f"{header} (column {k + 1})" if taken else header]:
            renames[name] = table.iloc[:, k]
    return pd.DataFrame(renames, copy=False)
