"""What every report shares: the frame of the page, and how figures and tables go into it."""

import base64
import io
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib as mpl
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from neurorl import __version__
from neurorl.plots.style import RC, styled


class Panel(NamedTuple):
    """One plot. Each has a figure to itself, so that a narrow page can stack them."""

    name: str  # for its file, and for readers who cannot see it
    draw: Callable[..., Any]  # takes `ax`
    caption: str = ""
    size: tuple[float, float] = (4.2, 2.7)  # in inches, at our size of text


def _drawn(panel: Panel) -> Figure:
    room = max(mpl.rcParams["font.size"] / RC["font.size"], 1)  # for a style with larger text
    size = room * panel.size[0], room * panel.size[1]
    figure = Figure(size, layout="none")  # type: ignore[arg-type]
    panel.draw(ax=(ax := figure.subplots()))
    # A figure's own engine takes three passes. We need a second only if the first moves the ticks.
    ticks, layout = [*ax.get_xticks(), *ax.get_yticks()], TightLayoutEngine(pad=0.4)
    layout.execute(figure)
    if ticks != [*ax.get_xticks(), *ax.get_yticks()]:
        layout.execute(figure)
    return figure


def _picture(panel: Panel, figure: Figure) -> Markup:
    picture = io.BytesIO()
    figure.savefig(
        picture,
        format="png",
        dpi=150,
        metadata={"Software": None},
        pil_kwargs={"compress_level": 3},
    )
    return Markup(
        '<figure style="width: {}px"><img alt="{}" src="data:image/png;base64,{}">'
        "<figcaption>{}</figcaption></figure>"
    ).format(
        round(panel.size[0] * 100),
        panel.name,
        base64.b64encode(picture.getvalue()).decode(),
        panel.caption,
    )


def _number(x: float) -> str:
    return f"{x:,.0f}" if 100 <= abs(x) < 1e9 else f"{x:.3g}"


def _table(table: pd.DataFrame) -> Markup:
    html = table.to_html(index=False, na_rep="", float_format=_number, border=0)
    return Markup('<div class="table">{}</div>').format(Markup(html))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("neurorl.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(table=_table)


def write_page(template: str, folder: Path, figures: str | None, **content: Any) -> None:
    """Write `report.html`, and each of its panels too if `figures` names a format.

    A template extends `base.html`. It has the function `show(panel)` and the filter `table`.
    """
    numbers = itertools.count(1)

    def show(panel: Panel) -> Markup:
        figure = _drawn(panel)
        if figures:
            stem = re.sub(r"[^\w-]+", "_", panel.name)[:80]
            figure.savefig(folder / f"figure_{next(numbers):02}_{stem}.{figures}")
        return _picture(panel, figure)

    with styled():
        page = _TEMPLATES.get_template(template).render(version=__version__, show=show, **content)
    (folder / "report.html").write_text(page, encoding="utf-8")
