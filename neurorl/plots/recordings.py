"""The quality of a recording, time-resolved weights, and fitted responses."""

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurorl.plots.style import GREY, axes, hue, ink, literal, styled
from neurorl.recordings.cleaning import Cleaned

if TYPE_CHECKING:  # these load numba, which a plot of quality should not wait for
    from neurorl.recordings.encoding import Encoding
    from neurorl.recordings.regression import Regression

_MOST_EVENTS, _N_PIXELS = 4, 1200
_MOST_LINES, _TEXT_WIDTH = 10, 46


def plot_quality(
    recording: Cleaned | pd.DataFrame,
    traces: Mapping[str, pd.DataFrame] | None = None,
    *,
    figure: Figure | None = None,
) -> Figure:
    """What preprocessing did, or the spikes' rate; then `traces` from `align`, by event name.

    Parameters
    ----------
    recording : Cleaned or DataFrame
        Cleaned photometry, or spikes.
    traces : dict, optional
        `{event: the table of align}`.
    figure : Figure, optional
        Where to draw; by default a new one.

    Returns
    -------
    Figure
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> cleaned = nrl.recordings.preprocess(raw)
    >>> figure = nrl.plots.plot_quality(cleaned)
    """
    shown = list((traces or {}).items())[:_MOST_EVENTS]
    n_overviews = 2 if isinstance(recording, Cleaned) else 1
    with styled():
        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure()
        height = 2.0 * (n_rows := n_overviews + len(shown))
        figure.set_size_inches(9, height)
        figure.set_layout_engine("none")  # fixed margins halve the time that drawing takes
        margins = {"left": 0.08, "right": 0.98, "top": 1 - 0.3 / height, "bottom": 0.5 / height}
        spacing = {"width_ratios": [2.2, 1], "wspace": 0.38, "hspace": 0.6, **margins}
        rows = figure.subplots(n_rows, 2, squeeze=False, gridspec_kw=spacing)
        if isinstance(recording, Cleaned):
            _photometry(recording, *rows[:2].ravel())
        else:
            _spikes(recording, *rows[0])
        unit = recording.unit if isinstance(recording, Cleaned) else "Hz"
        for (name, table), (left, right) in zip(shown, rows[n_overviews:], strict=True):
            _trials(left, right, literal(name), table, unit)
    return figure


def _envelope(ax: Axes, time: pd.Series, values: pd.Series, **style: Any) -> None:
    """The range in each pixel's column, which looks like the whole trace and leaves gaps open."""
    edges = np.linspace(time.iloc[0], time.iloc[-1], min(_N_PIXELS, len(time) // 4), endpoint=False)
    first = np.searchsorted(time, edges)
    low, high = (x.reduceat(values.to_numpy(), first) for x in (np.minimum, np.maximum))
    ax.fill_between(edges, low, high, np.diff(first, append=len(time)) > 0, linewidth=0.3, **style)


def _photometry(cleaned: Cleaned, raw: Axes, motion: Axes, corrected: Axes, text: Axes) -> None:
    table = cleaned.table
    few = table.iloc[:: 1 + len(table) // 4000]
    channels = [
        ("signal", "raw", "bleaching", hue(2)),
        ("control", "control", "control_bleaching", hue(1)),
    ]
    for label, name, trend, color in channels[: 1 + ("control" in table)]:
        _envelope(raw, table["time"], table[name], color=color, alpha=0.6, label=label)
        raw.plot(few["time"], few[trend], color=ink(), linewidth=0.9)
    raw.set(title="Channels and bleaching curves", ylabel="Raw units")
    raw.legend(loc="lower right", bbox_to_anchor=(1, 0.96), ncols=2, borderaxespad=0)
    if "control" in table:
        x, y = few["control"] - few["control_bleaching"], few["raw"] - few["bleaching"]
        motion.plot(x, y, ".", color=GREY, markersize=2, alpha=0.3, markeredgewidth=0)
        motion.axline((0, 0), slope=cleaned.motion_slope, color=hue(1))
        motion.set(title="Motion", xlabel="Detrended control", ylabel="Detrended signal")
    else:
        motion.set_axis_off()
    _envelope(corrected, table["time"], table["signal"], color=hue())
    corrected.set(title="Corrected signal", xlabel="Time (s)", ylabel=cleaned.unit)
    spans = np.column_stack([cleaned.gaps["start"], cleaned.gaps["stop"] - cleaned.gaps["start"]])
    for ax in (raw, corrected):
        ax.broken_barh(spans.tolist(), (0, 1), transform=ax.get_xaxis_transform(), color="0.85")
        ax.set_xlim(table["time"].iloc[0], table["time"].iloc[-1])
    text.set_axis_off()
    lines = [x for line in repr(cleaned).splitlines() for x in textwrap.wrap(line, _TEXT_WIDTH)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = ["(and more, as printed)"]
    text.text(-0.25, 1, literal("\n".join(lines)), va="top", fontsize=7.5, linespacing=1.4)


def _spikes(spikes: pd.DataFrame, over_time: Axes, by_unit: Axes) -> None:
    counts, edges = np.histogram(spikes["time"], 200)
    rates = spikes["unit"].value_counts() / np.ptp(edges)
    over_time.stairs(counts / np.diff(edges) / len(rates), edges, color=hue(), baseline=None)
    over_time.set(
        title=f"Mean of {len(rates)} units", xlabel="Time (s)", ylabel="Hz", ylim=(0, None)
    )
    by_unit.hist(rates, 20, range=(0, 1.1 * rates.max()), color=GREY)
    by_unit.set(title="Mean rates", xlabel="Hz", ylabel="Units")


def _trials(each: Axes, mean: Axes, name: str, traces: pd.DataFrame, unit: str) -> None:
    time, values = traces.columns.to_numpy(float), traces.to_numpy()
    if np.isnan(values).all():
        each.set(title=f"{name}: no trial has a whole window")
        return
    low, high = np.nanquantile(values, [0.01, 0.99])
    extent = (time[0], time[-1], len(values) + 0.5, 0.5)
    image = each.imshow(values, aspect="auto", extent=extent, vmin=low, vmax=high)
    each.figure.colorbar(image, each.inset_axes((1.01, 0, 0.02, 1)))
    each.set(title=f"{name}: each trial ({unit})", xlabel="Time from the event (s)", ylabel="Trial")
    centre, error = traces.mean(), traces.sem()
    mean.fill_between(time, centre - error, centre + error, color=hue(), alpha=0.25, linewidth=0)
    mean.plot(time, centre, color=hue())
    mean.axvline(0, color=GREY, linewidth=0.6)
    mean.set(title="Mean ± SEM over trials", xlabel="Time from the event (s)", ylabel=unit)


def plot_weights(regression: "Regression", *, ax: Axes | None = None) -> Axes:
    """Weights over time, with 95% bands over animals.

    Below, a line marks each cluster and a square each single time with p_adjusted < 0.05. For a
    signal of one column, each animal's weights are drawn.

    Parameters
    ----------
    regression : Regression
        From `regress`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> ax = nrl.plots.plot_weights(nrl.recordings.regress(trials, "da_outcome", "reward"))
    """
    ax, summary = axes(ax), regression.summary
    for k, (name, rows) in enumerate(summary.groupby("regressor", sort=False)):
        color = hue(k)
        if "time" in rows:
            ax.fill_between(
                rows["time"], rows["low"], rows["high"], color=color, alpha=0.2, linewidth=0
            )
            ax.plot(rows["time"], rows["estimate"], color=color, label=literal(name))
            below: dict[str, Any] = {"color": color, "transform": ax.get_xaxis_transform()}
            runs = regression.clusters.query("regressor == @name and p_adjusted < 0.05")
            height = 0.025 + 0.03 * k
            ax.hlines([height] * len(runs), runs["start"], runs["stop"], linewidth=1, **below)
            marks = np.where(rows["p_adjusted"] < 0.05, height, np.nan)
            ax.plot(rows["time"], marks, "s", markersize=3, **below)
        else:
            own = regression.weights["weight"][regression.weights["regressor"] == name]
            ax.plot(np.full(len(own), k - 0.12), own, ".", color=GREY)
            ax.vlines(k, rows["low"], rows["high"], color=color)
            ax.plot(k, rows["estimate"], "o", color=color)
    ax.axhline(0, color=GREY, linewidth=0.6)
    if "time" in summary:
        ax.set(xlabel="Time from the event (s)", ylabel="Weight", ymargin=0.15)
        ax.legend()
    else:
        ax.set_xticks(range(len(summary)), map(literal, summary["regressor"]))
        ax.set(ylabel="Weight", xlim=(-0.6, len(summary) - 0.4))
    return ax


def plot_kernels(encoding: "Encoding", *, ax: Axes | None = None) -> Axes:
    """The response to each kind of event, and to one unit of each regressor, within two SEs.

    Parameters
    ----------
    encoding : Encoding
        From `encode`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_trials=60, rng=0)
    >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
    >>> ax = nrl.plots.plot_kernels(nrl.recordings.encode(nrl.recordings.preprocess(raw), events))
    """
    from neurorl.recordings.encoding import MEAN

    ax, kinetics = axes(ax), encoding.kinetics
    time = np.linspace(0, kinetics.latency + kinetics.rise + 5 * kinetics.decay, 300)
    shape = kinetics.respond(time, np.zeros(1), np.ones((1, 1)))[:, 0]
    for k, row in enumerate(encoding.weights.itertuples()):
        color = hue(k)
        label = row.event if row.regressor == MEAN else f"{row.event}, per unit of {row.regressor}"
        low, high = (row.weight - 2 * row.se) * shape, (row.weight + 2 * row.se) * shape
        ax.fill_between(time, low, high, color=color, alpha=0.2, linewidth=0)
        ax.plot(time, row.weight * shape, color=color, label=literal(label))
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set(xlabel="Time from the event (s)", ylabel="Fitted response")
    ax.legend()
    return ax
