"""The one reader of tables: trials, events, scores and signals."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from neurorl._checks import SOURCE, listing, source_of
from neurorl.data.columns import require_column
from neurorl.io import medpc, pycontrol
from neurorl.io.cells import one_spelling, require_computed, tidy, whole_again
from neurorl.io.delimited import read_delimited
from neurorl.io.expressions import computed
from neurorl.io.files import naming, read_text, require_file
from neurorl.io.matlab import read_matlab
from neurorl.io.names import IGNORED, Columns, Wanted, fold
from neurorl.io.nested import json_table, parse_json, read_parquet
from neurorl.io.nwb import read_nwb_trials
from neurorl.io.workbook import read_workbook

PARQUET, WORKBOOKS = (".parquet", ".parq", ".pq", ".pqt"), (".xlsx", ".xlsm")
BINARY = (*PARQUET, *WORKBOOKS, ".mat", ".nwb")
ENDINGS = (".csv", ".tsv", ".txt", *BINARY)  # of the files that are read from a folder


def read_table(
    path: str | Path,
    columns: Columns | None = None,
    known: Collection[str] = (),
    labels: Collection[str] = (),
) -> pd.DataFrame:
    """A file's one table, indexed by file and line for errors to name.

    columns: {ours: theirs}, where theirs is a header, an expression, or None to ignore ours.
    known: our names; a header that differs from one only in case or spaces is renamed to it.
    labels: the columns that hold names, in which `007` and `7` stay apart.
    """
    return only_table(path, read_tables(path, Wanted(columns or {}, known, labels)))


def only_table(path: str | Path, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if len(tables) > 1:
        raise ValueError(
            f"{path}: {listing(tables)} could each be the table. Save each as a file of its own."
        )
    return next(iter(tables.values()))


def read_tables(path: str | Path, wanted: Wanted) -> dict[str, pd.DataFrame]:
    """A file's tables by name. Only a workbook's sheets and MATLAB's structs make several."""
    path = require_file(path)
    if path.suffix.lower() not in BINARY:
        with naming(path):
            text = read_text(path)
        return {"": text_table(text, path, wanted)}
    with naming(path):
        tables = _load(path, wanted)
    return {
        name: tidy_table(table, f"{path}[{name}]" if len(tables) > 1 else path, wanted)
        for name, table in tables.items()
    }


def _load(path: Path, wanted: Wanted) -> dict[str, pd.DataFrame]:
    kind = path.suffix.lower()
    if kind in WORKBOOKS:
        return read_workbook(path, wanted)
    if kind == ".mat":
        return {name: numbered(table) for name, table in read_matlab(path, wanted).items()}
    return {"": numbered(read_nwb_trials(path) if kind == ".nwb" else read_parquet(path, wanted))}


def is_json(text: str, path: Path) -> bool:
    opening = "".join(text[:100].split())
    return ".json" in path.name.lower() or opening.startswith(('{"', '[{"'))


def text_table(text: str, path: Path, wanted: Wanted) -> pd.DataFrame:
    separator = ""
    with naming(path):
        if pycontrol.is_pycontrol(text):
            table = pycontrol.read_pycontrol_trials(text)
        elif medpc.is_medpc(text):
            table = numbered(medpc.read_medpc_trials(text, wanted))
        elif is_json(text, path):
            table = numbered(json_table(parse_json(text), wanted))
        else:
            table, separator = read_delimited(text, wanted)
    return tidy_table(table, path, wanted, comma_is_decimal=separator == ";")


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Where a format has no lines, its rows are counted from 1."""
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def tidy_table(
    table: pd.DataFrame, source: str | Path, wanted: Wanted, comma_is_decimal: bool = False
) -> pd.DataFrame:
    """Give raw cells, indexed by line, our column names and their meanings."""
    no_rows = f"{source}: There are no rows below the header."
    if table.empty:
        raise ValueError(no_rows)
    codes = [np.zeros(len(table), np.int8), np.arange(len(table))]
    table.index = pd.MultiIndex(
        [[str(source)], table.index], codes, names=SOURCE, verify_integrity=False
    )
    headers = [str(name).strip() or f"column {k + 1}" for k, name in enumerate(table.columns)]
    cells = [
        tidy(table.iloc[:, k].rename(name), wanted.is_label(name), comma_is_decimal)
        for k, name in enumerate(headers)
    ]
    table = pd.DataFrame(dict(enumerate(cells)), copy=False)
    if (blank := table.isna().all(axis=1)).all():
        raise ValueError(no_rows)
    if blank.any():
        table = table[~blank].apply(whole_again)
    table = with_our_names(table.set_axis(headers, axis=1), wanted)
    for name in {*wanted.ours, *wanted.columns} & {*table.columns}:
        require_computed(table[name])
        if table[name].dtype.kind == "O":
            table[name] = one_spelling(table[name])
    return table


def with_our_names(table: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
    """Rename, compute and set aside columns, as `wanted.columns` says."""
    headers, columns = list(table.columns), wanted.columns
    claimed = {fold(theirs) for theirs in columns.values() if theirs}
    renamed, derived = {}, {}
    for ours in dict.fromkeys([*columns, *wanted.ours]):
        theirs = columns.get(ours) or ours
        matches = [name for name in headers if fold(name) == fold(theirs)]
        if columns.get(ours) and theirs in matches:
            matches = [name for name in matches if name == theirs]
        if len(matches) > 1:
            raise ValueError(f"{source_of(table)}Several columns are called {theirs!r}. Keep one.")
        if columns.get(ours) and not matches:
            derived[ours] = _derived(table, ours, theirs, ours in wanted.labels)
        elif matches and ours in columns and not columns[ours]:
            renamed[IGNORED.format(ours)] = matches[0]
        elif matches and (ours in columns or fold(ours) not in claimed):
            renamed[ours] = matches[0]
    result: dict[str, pd.Series] = {}
    for k, header in enumerate(headers):
        names = [ours for ours, theirs in renamed.items() if theirs == header]
        taken = header in renamed or header in result or header in derived
        for name in names or [f"{header} (column {k + 1})" if taken else header]:
            result[name] = table.iloc[:, k]
    return pd.DataFrame(result | derived, copy=False)


def _derived(table: pd.DataFrame, ours: str, theirs: str, is_label: bool) -> pd.Series:
    """A column that the file lacks is an expression. Only a label may be a constant."""
    remedy = f"Correct the name given for {ours!r}."
    is_word = str(theirs).replace("_", "").replace(" ", "").replace(".", "").isalnum()
    is_logic = any(x in str(theirs).split() for x in ("not", "and", "or"))
    if not is_word or is_logic or (is_label and theirs.isdigit()):
        try:
            return whole_again(computed(theirs, dict(table.items()), table.index))
        except (ValueError, RecursionError) as error:
            remedy = f"Nor can {ours!r} be computed from it. {error}"
    return require_column(table, theirs, remedy)
