"""Parquet and JSON, whose cells may hold lists."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.io.files import BYTES_PER_CELL, parsing, require_memory
from neurorl.io.names import Wanted
from neurorl.io.understood import say


def read_parquet(path: Path, wanted: Wanted) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with parsing("a Parquet file"), ParquetFile(path) as file:
        about = file.metadata
        groups = map(about.row_group, range(about.num_row_groups))
        n_cells = sum(x.column(k).num_values for x in groups for k in range(x.num_columns))
    require_memory(BYTES_PER_CELL * n_cells, about.num_rows)
    with parsing("a Parquet file"), ParquetFile(path) as file:
        opening = next(file.iter_batches(100), None)
    if opening:  # text that repeats is stored once, so only some rows can show its size
        require_memory(2 * opening.nbytes * about.num_rows / len(opening))
    with parsing("a Parquet file"):
        table = pd.read_parquet(path)
        table = table.reset_index(drop=not any(x and x not in table for x in table.index.names))
    return unnested(table, wanted)


def parse_json(text: str) -> Any:
    """One value, or a list of those on each line."""
    require_memory(10 * len(text))
    first, _, rest = text.strip().partition("\n")
    with parsing("JSON"):
        if rest.startswith("{") and first.rstrip().endswith("}"):
            return [json.loads(line) for line in text.splitlines() if line.strip()]
        return json.loads(text)


def json_table(content: Any, wanted: Wanted) -> pd.DataFrame:
    """A list of records, one record whose lists are the columns, or what pandas writes."""
    if isinstance(content, dict) and content.keys() - {"index"} == {"columns", "data"}:
        with parsing("a table in JSON"):  # pandas' orient="split"
            content = pd.DataFrame(**content).to_dict("list")
    elif isinstance(content, dict) and all(map(_is_by_row, content.values())):
        content = pd.DataFrame(content).to_dict("list")  # pandas' default
    records = [content] if isinstance(content, dict) else content
    if not (isinstance(records, list) and all(isinstance(x, dict) for x in records)):
        raise ValueError("This JSON is not a table. It needs a list of records, or named lists.")
    return unnested(pd.json_normalize(records), wanted)


def _is_by_row(column: Any) -> bool:
    return isinstance(column, dict) and all(map(str.isdigit, column))


def unnested(table: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
    """Wanted columns of lists give a row for each entry. Other such columns are left out."""
    sizes = {
        name: cells.map(_size)
        for name, cells in table.items()
        if cells.dtype == object and not all(map(pd.api.types.is_scalar, cells))
    }
    needed = [name for name in sizes if wanted.knows(name)]
    if records := [name for name in needed if (sizes[name] < 0).any()]:
        raise ValueError(f"Column {records[0]!r} holds records, where single values are needed.")
    if any(not sizes[name].equals(sizes[needed[0]]) for name in needed):
        raise ValueError(f"The lists in {listing(map(repr, needed))} must be equally long.")
    spread = [name for name in sizes if needed and sizes[name].equals(sizes[needed[0]])]
    if others := [name for name in sizes if name not in spread]:
        say(f"Left out, for holding lists: {listing(map(repr, others))}.")
    table = table.drop(columns=others)
    if not spread:
        return table
    single = [x for x in table if x not in spread and wanted.is_essential(x)]
    if single and sizes[spread[0]].max() > 1:
        raise ValueError(
            f"Column {needed[0]!r} holds several values in a row, and {single[0]!r} only one."
        )
    table = table.explode(spread, ignore_index=True).infer_objects()
    return unnested(table, wanted)


def _size(cell: Any) -> int:
    if isinstance(cell, dict):
        return -1
    return len(cell) if isinstance(cell, list | tuple | np.ndarray) else int(pd.notna(cell))
