"""What the figure scripts share: their look, their intervals and how they are saved."""

import textwrap
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import neurorl as nrl
from neurorl.plots.style import BLUE, GREEN, GREY, ORANGE, styled

N_SEEDS = 20
WIDTH = 7.2  # inches: two columns of a journal
PATTERN = "Simulated: this reproduces a published pattern, not digitised data."
# Colour never stands alone: each learner also has its marker and its dashes.
LEARNERS = {
    "q_learning": ("Q-learning", BLUE, "o", "-"),
    "sarsa": ("SARSA", ORANGE, "s", "--"),
    "actor_critic": ("Actor-critic", GREEN, "^", ":"),
}


def panels(titles, n_rows=1, height=2.4, **options):
    """A figure, and an axes for each of its lettered titles."""
    figure = Figure(figsize=(WIDTH, height * n_rows))
    axes = figure.subplots(n_rows, len(titles) // n_rows, squeeze=False, **options).ravel()
    for ax, letter, title in zip(axes, ascii_lowercase, titles, strict=False):
        ax.set_title(rf"$\bf{{{letter}}}$  {title}", fontsize=9)
    return figure, axes


def as_scores(runs):
    """Seeds x conditions, as the evaluation layer's table."""
    table = runs.rename_axis(index="run", columns="algorithm").stack().rename("score")
    return table.reset_index()


def intervals(runs, statistic="mean"):
    """`estimate`, `low` and `high` (95%) over seeds, for each column of seeds x conditions."""
    runs = runs.set_axis(range(runs.shape[1]), axis=1), runs.columns
    varies = runs[0].std() > 1e-12
    exact = pd.DataFrame(dict.fromkeys(["estimate", "low", "high"], runs[0].mean()))
    if varies.any():
        summary = nrl.evaluation.aggregate(as_scores(runs[0].loc[:, varies]), n_resamples=2000)
        found = summary[summary["statistic"] == statistic].set_index("name")
        exact.update(found.set_axis(found.index.astype(int)))
    return exact.set_axis(runs[1])


def difference(runs, a, b):
    """Welch's comparison of two columns of seeds x conditions, in words."""
    pair = nrl.compare(as_scores(runs[[a, b]]), n_resamples=2000).pair(a, b)
    ends = f"[{pair['low']:.3g}, {pair['high']:.3g}]"
    return f"{a} - {b}: {pair['difference']:.3g} {ends}, p = {pair['p']:.1g}"


def plot_means(ax, x, runs, color=GREY, marker="o", points=False, statistic="mean", **options):
    """Each column's mean with its interval at x, over the seeds' own `points` if asked."""
    found = intervals(runs, statistic)
    if points:
        spread = np.linspace(-0.08, 0.08, len(runs))[:, None]
        ax.plot((np.asarray(x) + spread).ravel(), runs.to_numpy().ravel(), ".", **_faint(color))
    errors = found["estimate"] - found["low"], found["high"] - found["estimate"]
    options = {"linestyle": "none", "markersize": 4.5, **options}
    ax.errorbar(x, found["estimate"], np.abs(errors), color=color, marker=marker, **options)


def _faint(color):
    return {"color": color, "alpha": 0.3, "markersize": 3, "markeredgewidth": 0}


def plot_curve(ax, runs, color, **options):
    """The mean of seeds x steps, in a band that holds 10-90% of the seeds."""
    table = runs.rename_axis(index="run", columns="step").stack().rename("score").reset_index()
    curve = nrl.evaluation.learning_curves(table.assign(algorithm="only"))
    ax.fill_between(curve["step"], curve["low"], curve["high"], color=color, alpha=0.15, lw=0)
    ax.plot(curve["step"], curve["mean"], color=color, **options)


def guide(ax, y=0.0):
    ax.axhline(y, color="0.8", linewidth=0.7, zorder=0)


def at_event(sim, event):
    """The table of trials, with the `rpe`, `prediction` and `log_p` of an event in each."""
    steps = sim.steps.loc[sim.steps["event"] == event, ["rpe", "prediction", "log_p"]]
    return sim.trials.join(steps.reset_index(drop=True))


def publish(script, draw, found, caption):
    """Draw the figure in the shared style, and save it beside its script."""
    with styled():
        figure = draw(found)
        note = textwrap.fill(caption, 150)
        figure.supxlabel(note, x=0.005, ha="left", fontsize=6.5, color=GREY)
        figure.savefig(Path(script).with_suffix(".png"), dpi=200, metadata={"Software": None})
