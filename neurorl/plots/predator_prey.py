"""Pictures of a predator-prey episode, and maps of what its modules have learnt."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes

from neurorl._checks import Label
from neurorl.plots.style import BLUE, GREEN, ORANGE, axes, literal

_LOOKS = {"food": (GREEN, "s"), "predator": (ORANGE, "^")}


def plot_episode(
    episode: pd.DataFrame, step: int | None = None, *, trail: int = 8, ax: Axes | None = None
) -> Axes:
    """The grid after `step` moves of one trial's rows (by default all), with the last few paths.

    An outline marks each place where the agent met a food or a predator during that `trail`.

    Parameters
    ----------
    episode : DataFrame
        One trial's rows of a `predator_prey` table.
    step : int, optional
        How many moves have been made.
    trail : int
        How many of the last moves to draw.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("predator_prey", "modular", n_trials=1, rng=0)
    >>> ax = nrl.plots.plot_episode(sim.trials)
    """
    if len(episode.filter(["subject", "session", "trial"]).drop_duplicates()) > 1 or episode.empty:
        raise ValueError(
            "Select the rows of one trial, as in trials.query('subject == 1 and trial == 200')."
        )
    step = len(episode) if step is None else step
    if not 1 <= step <= len(episode):
        raise ValueError(f"step must be from 1 to {len(episode)}; got {step}.")
    ax, rows = axes(ax, (4.2, 3.2)), episode.iloc[max(step - max(trail, 1), 0) : step]
    _track(ax, rows, "x", "y", BLUE, "o", "agent")
    for k in range(episode.columns.str.fullmatch(r"module_\d+").sum()):
        kind = "food" if str(rows[f"module_{k}"].iloc[0]).lower().startswith("food") else "predator"
        met = rows[f"contact_{k}"].to_numpy(bool)
        since = int(max(np.flatnonzero(met), default=-1)) + 1
        moves = rows.iloc[since:] if since < len(rows) else rows.iloc[-1:]
        _track(ax, moves, f"object_x_{k}", f"object_y_{k}", *_LOOKS[kind], kind, since < len(rows))
        ring: dict[str, Any] = {
            "marker": _LOOKS[kind][1],
            "markersize": 17,
            "fillstyle": "none",
            "linestyle": "",
        }
        ax.plot(rows["next_x"][met], rows["next_y"][met], color=_LOOKS[kind][0], **ring)
    places = episode.filter(regex=r"(^|_)[xy](_\d+)?$").to_numpy()
    edges = np.arange(places.min() - 0.5, places.max() + 1)
    ax.vlines(edges, edges[0], edges[-1], color="0.85", linewidth=0.7, zorder=0)
    ax.hlines(edges, edges[0], edges[-1], color="0.85", linewidth=0.7, zorder=0)
    ax.set(aspect=1, xticks=[], yticks=[], frame_on=False)
    ax.set_xlabel(f"Step {step}: reward {episode['reward'].iloc[:step].sum():.3g} so far")
    legend = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    ax.legend(legend.values(), legend, loc="center left", bbox_to_anchor=(0.97, 0.5))
    return ax


def _track(
    ax: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    color: str,
    marker: str,
    label: str,
    path: bool = True,
) -> None:
    xs, ys = ([rows[name].iloc[0], *rows[f"next_{name}"]] for name in (x, y))
    if path:
        ax.plot(xs, ys, color=color, alpha=0.45, marker=".")
    ax.plot(xs[-1], ys[-1], marker, color=color, markersize=9, markeredgecolor="white", label=label)


def animate_episode(episode: pd.DataFrame, *, ax: Axes | None = None) -> FuncAnimation:
    """One trial's rows as an animation, for `.save("episode.gif")` or `.to_jshtml()`.

    Parameters
    ----------
    episode : DataFrame
        One trial's rows of a `predator_prey` table.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    FuncAnimation
        Keep it until it has been saved or shown.

    Examples
    --------
    >>> sim = nrl.simulate("predator_prey", "modular", n_trials=1, rng=0)
    >>> page = nrl.plots.animate_episode(sim.trials.head(3)).to_jshtml()
    """
    shown = plot_episode(episode, 1, ax=ax)

    def frame(step: int) -> list[Any]:
        shown.clear()
        plot_episode(episode, step, trail=3, ax=shown)
        return []

    return FuncAnimation(shown.figure, frame, range(1, len(episode) + 1), interval=400)  # type: ignore[arg-type]


def plot_module_maps(
    table: np.ndarray, modules: Sequence[Label], *, n_columns: int = 5, ax: Axes | None = None
) -> Axes:
    """Each module's part of a table in a learner's memory, by its object's offset from the agent.

    `table` is `memory["reward"]`, `memory["variance"]`, or `memory["q"]`, of which the best
    action's value is shown. The agent is at the centre of each map, and north is up.

    Parameters
    ----------
    table : ndarray
        As described above.
    modules : list
        The task's `modules`.
    n_columns : int
        Maps in a row.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("predator_prey", "modular", n_trials=1, rng=0)
    >>> ax = nrl.plots.plot_module_maps(sim.memory[0]["reward"], sim.task.modules)
    """
    values = np.asarray(table)[:-1]  # the last row belongs to the state between trials
    values = values.max(axis=1) if values.ndim == 2 else values
    side = isqrt(len(values) // len(modules))
    if side * side * len(modules) != len(values):
        raise ValueError(
            f"A table of {len(values) + 1} rows does not hold {len(modules)} square maps. Give one "
            "from the simulation's .memory, with its .task.modules."
        )
    n_columns = min(n_columns, len(modules))
    ax = axes(ax, (1.1 * n_columns + 1, 1.25 * -(-len(modules) // n_columns)))
    limits = {"vmin": np.nanmin(values), "vmax": np.nanmax(values), "cmap": "cividis"}
    for k, (label, cells) in enumerate(zip(modules, values.reshape(-1, side, side), strict=True)):
        left, top = 1.1 * (k % n_columns), -1.35 * (k // n_columns)
        image = ax.imshow(cells, origin="lower", extent=(left, left + 1, top - 1, top), **limits)
        ax.text(left + 0.5, top + 0.04, literal(label), ha="center", va="bottom", size="x-small")
    ax.set(xlim=(0, 1.1 * n_columns - 0.1), ylim=(top - 1, 0.25))
    ax.set_axis_off()
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.2, 0.03, 0.6)))
    return ax
