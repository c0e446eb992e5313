"""What every report shares: the frame of the page, and how figures and tables go into it."""

import base64
import io
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from neurorl import __version__


def _figure(figure: Figure, description: str) -> Markup:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return Markup('<img alt="{}" width="{}" src="data:image/png;base64,{}">').format(
        description, round(figure.get_figwidth() * 100), encoded
    )


def _table(table: pd.DataFrame) -> Markup:
    html = table.to_html(index=False, na_rep="", float_format="{:.3g}".format, border=0)
    return Markup('<div class="table">{}</div>').format(Markup(html))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("neurorl.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(figure=_figure, table=_table)


def render(template: str, **content: Any) -> str:
    """Fill a template. It extends `base.html`, and has the filters `figure(alt)` and `table`."""
    return _TEMPLATES.get_template(template).render(version=__version__, **content)
