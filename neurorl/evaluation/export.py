"""Tables for papers. Names stay text, whatever characters they hold."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

LATEX_PREAMBLE = r"% Needs \usepackage{booktabs,graphicx} and \usepackage[T1]{fontenc}."
_SHRINK = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def _as_text(table: pd.DataFrame, escape: Callable[[str], str], digits: int) -> pd.DataFrame:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return f"{value:.{digits}g}"
        return escape(re.sub(r"\s", " ", str(value)))

    return table.astype(object).map(cell).rename(columns=cell)


def _right_aligned(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]


def markdown_text(text: str) -> str:
    # An underscore inside a word, or a bracket without a link's address, is already plain.
    return re.sub(r"[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=\()", r"\\\g<0>", text)


def to_markdown(table: pd.DataFrame, digits: int = 4) -> str:
    """A table in Markdown.

    Parameters
    ----------
    table : DataFrame
        Any table. Its text is escaped.
    digits : int
        Significant digits of each number.

    Returns
    -------
    str
        Its source.

    Examples
    --------
    >>> text = nrl.evaluation.to_markdown(pd.DataFrame({"name": ["a_1"], "score": [0.5]}))
    """
    text = _as_text(table, markdown_text, digits)
    rule = ["---:" if right else "---" for right in _right_aligned(table)]
    rows = [text.columns, rule, *text.itertuples(index=False)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex_text(text: str) -> str:
    # Cyrillic stays as it is, like other scripts: its commands exist in few fonts' encodings.
    escaped = re.sub(
        "[^\u0400-\u052f]+", lambda x: unicode_to_latex(x[0], unknown_char_warning=False), text
    )
    escaped = re.sub("-(?=-)", "-{}", escaped.replace("|", r"\textbar{}"))  # -- would be a dash
    # At the start of a row, [ or * would be read as part of the line break before it.
    return "{}" * text.startswith(("[", "*")) + escaped


def within_margins(tabular: str) -> str:
    """Shrunk to the width of the text, if it is wider."""
    return f"{_SHRINK}{{%\n{tabular.rstrip()}}}\n"


def to_latex(table: pd.DataFrame, digits: int = 4) -> str:
    """A `tabular` that needs the package booktabs.

    Parameters
    ----------
    table : DataFrame
        Any table. Its text is escaped.
    digits : int
        Significant digits of each number.

    Returns
    -------
    str
        Its source.

    Examples
    --------
    >>> text = nrl.evaluation.to_latex(pd.DataFrame({"name": ["a_1"], "score": [0.5]}))
    """
    columns = "".join("r" if right else "l" for right in _right_aligned(table))
    return _as_text(table, latex_text, digits).to_latex(index=False, column_format=columns)
