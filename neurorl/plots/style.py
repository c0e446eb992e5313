"""One look for every plot, which the colour-blind can read and a journal can print."""

from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes

# Okabe & Ito's palette
BLUE, ORANGE, GREEN, PINK, SKY, YELLOW, GREY = COLORS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
    "#666666",
)

RC: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
}


def styled() -> Any:
    """A context that applies our style wherever the user has left matplotlib's default."""
    usual = mpl.rcParamsDefault
    return mpl.rc_context({k: x for k, x in RC.items() if mpl.rcParams[k] == usual[k]})


def palette() -> list[Any]:
    """The user's cycle of colours if they have set one, and otherwise ours."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    if cycle == mpl.rcParamsDefault["axes.prop_cycle"]:
        return list(COLORS)
    return list(cycle.by_key().get("color", COLORS))


def hue(k: int = 0) -> Any:
    """The palette's k-th colour."""
    colors = palette()
    return colors[k % len(colors)]


def ink() -> Any:
    """Black, unless the user's style is dark."""
    return mpl.rcParams["text.color"]


def axes(ax: Axes | None, size: tuple[float, float] = (5.0, 3.2)) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    with styled():
        return plt.subplots(figsize=size)[1]


def literal(text: Any) -> str:
    """A user's label, safe from being read as mathematics or hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return "\u200b" + escaped if escaped.startswith("_") else escaped
