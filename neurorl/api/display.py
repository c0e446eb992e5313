"""Result objects in a notebook."""

from html import escape

import pandas as pd


def as_html(heading: str, *tables: pd.DataFrame) -> str:
    parts = [f"<p>{escape(line)}</p>" for line in heading.splitlines()]
    options = {"index": False, "na_rep": "", "float_format": "{:.4g}".format, "max_rows": 40}
    return "\n".join(parts + [table.to_html(**options) for table in tables])
