"""Result objects in a notebook."""

from html import escape

import pandas as pd


def readable(number: float) -> str:
    """Four digits, but never fewer than a log-likelihood needs."""
    return f"{number:.2f}" if 100 <= abs(number) < 1e12 else f"{number:.4g}"


def as_html(heading: str, *tables: pd.DataFrame) -> str:
    parts = [f"<p>{escape(line)}</p>" for line in heading.splitlines()]
    options = {"index": False, "na_rep": "", "float_format": readable, "max_rows": 40}
    return "\n".join(parts + [table.to_html(**options) for table in tables])
