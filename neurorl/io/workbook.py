"""The sheets of an Excel workbook that hold the table."""

import csv
import io
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from neurorl._checks import listing
from neurorl.io.delimited import LINES_SEARCHED, read_delimited
from neurorl.io.files import NO_CELLS, naming, parsing, require_memory
from neurorl.io.names import Wanted, fold
from neurorl.io.understood import warn

Rows = list[tuple[Any, ...]]
_KIND = "an xlsx workbook"


def read_workbook(path: Path, wanted: Wanted) -> dict[str, pd.DataFrame]:
    """Every sheet that has the essential columns of the likeliest one, by name."""
    with parsing(_KIND), zipfile.ZipFile(path) as archive:
        n_bytes = sum(member.file_size for member in archive.infolist())
    require_memory(3 * n_bytes)
    sheets = {name: rows for name, rows in _values(path).items() if _cells(rows)}
    if not sheets:
        raise ValueError(NO_CELLS)
    known = {
        name: {fold(x) for x in _cells(rows[:LINES_SEARCHED]) if wanted.knows(x)}
        for name, rows in sheets.items()
    }
    best = max(known.values(), key=lambda x: (sum(map(wanted.is_essential, x)), len(x)))
    essential = set(filter(wanted.is_essential, best)) or best
    if others := [name for name in sheets if not essential <= known[name]]:
        warn(f"Sheets that lack {listing(sorted(essential))} are left out: {listing(others)}.")
    tables = {}
    for name in (name for name in sheets if name not in others):
        csv.writer(text := io.StringIO()).writerows(sheets[name])
        with naming(f"Sheet {name}"):
            tables[name] = read_delimited(text.getvalue(), wanted)[0]
    return tables


def _values(path: Path) -> dict[str, Rows]:
    """Each cell's value. A formula's is the one that Excel stored, which may be `#VALUE!`."""
    typed = _sheets(path, stored_values=False)
    formulas = [
        (name, row, column)
        for name, rows in typed.items()
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
        if str(cell).startswith("=") or type(cell).__name__.endswith("Formula")
    ]
    if not formulas:
        return typed
    stored = _sheets(path, stored_values=True)
    if all(stored[name][row][column] is None for name, row, column in formulas):
        name, row, _ = formulas[0]
        raise ValueError(
            f"The formulas have no stored values, as in row {row + 1} of sheet {name}. Open the "
            "workbook in a spreadsheet program, and save it."
        )
    return stored


def _sheets(path: Path, stored_values: bool) -> dict[str, Rows]:
    from openpyxl import load_workbook

    sheets = {}
    with parsing(_KIND), closing(load_workbook(path, True, data_only=stored_values)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record them wrongly
            sheets[sheet.title] = list(sheet.values)
    return sheets


def _cells(rows: Rows) -> list[Any]:
    return [cell for row in rows for cell in row if cell is not None and str(cell).strip()]
