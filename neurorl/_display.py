"""Result objects on a terminal and in a notebook."""

import textwrap
from html import escape
from typing import Any, ClassVar

import pandas as pd

FEW_ROWS = 40


def _readable(number: float) -> str:
    """Four digits, but never fewer than a log-likelihood needs."""
    return f"{number:.2f}" if 100 <= abs(number) < 1e12 else f"{number:.4g}"


_TABLE: dict[str, Any] = {"index": False, "na_rep": "", "float_format": _readable}


class Displayable:
    """A result that reads as some paragraphs, one a line, and then some tables."""

    _most_printed: ClassVar[int | None] = None  # rows of each table

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        text, tables = self._display()
        lines = [textwrap.fill(line, 100, break_on_hyphens=False) for line in text.splitlines()]
        return "\n\n".join(
            lines + [table.to_string(**_TABLE, max_rows=self._most_printed) for table in tables]
        )

    def _repr_html_(self) -> str:
        text, tables = self._display()
        return as_html(text, *tables)


def as_html(text: str, *tables: pd.DataFrame) -> str:
    lines = [f"<p>{escape(line)}</p>" for line in text.splitlines()]
    return "\n".join(lines + [table.to_html(**_TABLE, max_rows=FEW_ROWS) for table in tables])
