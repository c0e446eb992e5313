"""Text tables, whatever their separator and whatever stands above the header."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import pandas as pd

from neurorl._checks import listing
from neurorl.io.cells import EMPTY, NUMBER
from neurorl.io.names import Wanted, fold
from neurorl.io.understood import say, warn

_SEPARATORS = ",;\t|"
_TOTAL = r"((grand )?total|sum|mean|average|avg|median|sd|std|stdev|sem):?"
LINES_SEARCHED = 60  # for the header at the top, and for totals at the foot
_LONGEST_LINE = 100_000
# Earlier parsers can be off in the last digit, unless asked.
_EXACT = "round_trip" if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else None


class _Slices(io.TextIOBase):
    """Text as a file. A copy in `StringIO` or `BytesIO` would raise the peak of memory."""

    def __init__(self, text: str) -> None:
        self.text, self.place = text, 0

    def read(self, size: int | None = -1) -> str:
        start = self.place
        self.place = len(self.text) if size is None or size < 0 else start + size
        return self.text[start : self.place]


def opening_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:2_000_000], newline=None), LINES_SEARCHED))


def _cells(line: str, separator: str) -> list[str]:
    line = line[:_LONGEST_LINE].strip() if separator == " " else line[:_LONGEST_LINE]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_header(lines: list[str], wanted: Wanted) -> tuple[int, str, list[str]]:
    """The line and separator that give the most known names, then the most words; and its cells."""

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        words = [fold(cell) for cell in candidate[2] if not NUMBER.fullmatch(cell.strip())]
        words = [word for word in words if word not in EMPTY]
        # An event may be called `cue` or `reward`, as a column is, so its header must count too.
        return sum(wanted.knows(x) or x in ("time", "event") for x in set(words)), len(words)

    # Spaces separate only where nothing else does, since titles and labels have them too.
    filled = [line for line in lines if line.strip()]
    body = filled[len(filled) // 2 :]
    is_spaced = all(len(x.split()) > 1 and not set(x) & set(_SEPARATORS) for x in body)
    candidates = [
        (number, separator, _cells(line, separator))
        for number, line in enumerate(lines)
        for separator in _SEPARATORS + " " * is_spaced
    ]
    return max(candidates, key=merit)


def read_delimited(text: str, wanted: Wanted) -> tuple[pd.DataFrame, str]:
    """The cells under the header, indexed by line, and the separator. Labels are left as text."""
    lines = opening_lines(text)
    above, separator, header = find_header(lines, wanted)
    if len(lines[above]) > _LONGEST_LINE:
        raise ValueError(f"Line {above + 1} is too long for a header. Give a row for each trial.")
    if all(NUMBER.fullmatch(x.strip()) for x in header):
        warn(f"Line {above + 1} holds only numbers, but is taken as the header. A table needs one.")
    if header[:1] == ["#"] and separator == " " and len(lines[-1].split()) < len(header):
        header = header[1:]  # NumPy's savetxt writes the header as a comment
    if _has_row_names(lines[above:], separator):
        say("The first cell of each row has no header, and is taken as R's row name.")
        header = ["", *header]
    with _explaining(len(header)):
        table = pd.read_csv(
            _Slices(text),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(len(header) + 1),  # one more, to notice cells beyond the header
            skiprows=above + 1,
            skip_blank_lines=False,
            skipinitialspace=True,
            float_precision=_EXACT,
            keep_default_na=False,
            na_values=["", "NA", "NaN", "nan"],
            dtype={k: "str" for k, name in enumerate(header) if wanted.is_label(name)},
        )
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError(_too_wide(above + 2, len(header)))
    table.index += above + 2
    if (beyond := table.pop(len(header)).dropna().astype("str").str.strip()).ne("").any():
        raise ValueError(_too_wide(beyond.index[beyond.ne("")][0], len(header)))
    if separator == " ":
        _require_whole_rows(table, text)
    return _without_totals(table).set_axis(header, axis=1), separator


def _without_totals(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet's last rows may sum up the others, and are no trials or runs."""
    if table.empty or table.iloc[:, 0].dtype.kind != "O":
        return table
    labels = table.iloc[:, 0].tail(LINES_SEARCHED).dropna().astype("str").str.strip()
    is_total = labels.str.fullmatch(_TOTAL, case=False) & ~labels.duplicated(keep=False)
    footer = labels[is_total[::-1].cummin()[::-1]]
    if footer.empty or len(footer) == len(labels):
        return table
    warn(f"The last rows sum up the others, and are left out: {listing(map(repr, footer))}.")
    return table.drop(footer.index)


@contextmanager
def _explaining(n_names: int) -> Iterator[None]:
    """Give the parser's complaints their causes. Mixed columns are ours to sort out."""
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            yield
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from error
        if wide := re.search(r"fields in line (\d+)", str(error)):
            raise ValueError(_too_wide(int(wide[1]), n_names)) from error
        raise ValueError(
            f"A quotation mark is never closed, or the file is cut short ({str(error).strip()})."
        ) from error


def _has_row_names(lines: list[str], separator: str) -> bool:
    """R's `write.table` starts each row with its number, and gives that column no header."""
    header, *rows = (_cells(line, separator) for line in lines if line.strip())
    if not rows or any(len(row) != len(header) + 1 or not row[-1].strip() for row in rows):
        return False
    is_counter = [len({row[k] for row in rows}) == len(rows) for k in (0, 1)]
    if "trial" in fold(header[0]) and not is_counter[1]:
        return False  # it is the last column that lacks a name
    is_quoted = all(line.startswith('"') for line in lines if line.strip())
    is_numbered = all(row[0].isdigit() for row in rows) and separator in " \t"
    return is_counter[0] and (is_quoted or is_numbered)


def _require_whole_rows(table: pd.DataFrame, text: str) -> None:
    """Between spaces an empty cell leaves no trace, and the cells after it move left."""
    lines = io.StringIO(text, newline=None).readlines()
    for number in table.index[table.iloc[:, -1].isna()]:
        if 0 < len(_cells(lines[number - 1], " ")) < table.shape[1]:
            raise ValueError(
                f"Line {number} has fewer cells than the header's {table.shape[1]}, and spaces do "
                "not show which is missing. Write NA in empty cells, or save the file as CSV."
            )


def _too_wide(line: int, n_names: int) -> str:
    return (
        f"Line {line} has more cells than the header's {n_names}. Name every column, and put "
        "quotes around any value that holds the separator."
    )
