"""Text tables, whatever their separator and whatever stands above the header."""

import csv
import io
import warnings
from collections.abc import Collection
from itertools import islice

import pandas as pd
from bs4.dammit import UnicodeDammit

from neurorl.io.cells import EMPTY, NUMBER, fold

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 60
# Earlier parsers can be off in the last digit, unless asked.
_EXACT = "round_trip" if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else None


def find_header(lines: list[str], known: Collection[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most known names, then the most words; and its cells."""

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        words = [fold(cell) for cell in candidate[2] if not NUMBER.fullmatch(cell.strip())]
        words = [word for word in words if word not in EMPTY]
        return len(set(words) & set(known)), len(words)

    candidates = [
        (
            number,
            separator,
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), []),
        )
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    return max(candidates, key=merit)


def read_delimited(
    content: bytes, known: Collection[str], labels: Collection[str]
) -> tuple[pd.DataFrame, str]:
    """The cells under the header, indexed by line, and the separator. `labels` are left as text."""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    opening = (decoded.unicode_markup or "")[:2_000_000]
    lines = list(islice(io.StringIO(opening, newline=None), _LINES_SEARCHED))
    if not (content and "".join(lines).strip()):
        raise ValueError("The file is empty. It needs a header, and rows below it.")
    if "\0" in lines[0]:
        raise ValueError("This is not a text table. Save it as CSV, xlsx or Parquet.")
    above, separator, header = find_header(lines, known)
    source, encoding = io.BytesIO(decoded.markup), decoded.original_encoding
    del decoded  # the text of a large file
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table = pd.read_csv(
            source,
            encoding=encoding,
            sep=separator,
            header=None,
            names=range(len(header) + 1),  # one more, to notice cells beyond the header
            skiprows=above + 1,
            skip_blank_lines=False,
            skipinitialspace=True,
            float_precision=_EXACT,
            keep_default_na=False,
            na_values=["", "NA", "NaN", "nan"],
            dtype={k: "str" for k, name in enumerate(header) if fold(name) in labels},
        )
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError(_too_wide(above + 2, len(header)))
    table.index += above + 2
    if (beyond := table.pop(len(header)).dropna().astype("str").str.strip()).ne("").any():
        raise ValueError(_too_wide(beyond.index[beyond.ne("")][0], len(header)))
    return table.set_axis(header, axis=1), separator


def _too_wide(line: int, n_names: int) -> str:
    return (
        f"Line {line} has more cells than the header's {n_names}. Name every column, and put "
        "quotes around any value that holds the separator."
    )
