"""Coverage of the stratified bootstrap of Agarwal et al. 2021.

Claim: with few runs, 95% percentile bootstrap intervals hold the true IQM too rarely. Stretching
them, which is our default, brings them close to 95%.

Departures: the scores are synthetic and log-normal, and the stretching is ours.
"""

import numpy as np
import pandas as pd
from _common import guide, panels, publish
from scipy import stats

from neurorl import evaluation as ev
from neurorl.plots.style import BLUE, ORANGE

N_SETS, AT_ONCE = 10, 40  # experiments go through one call as if they were algorithms
TASKS, RUNS = [1, 5, 26], [3, 5, 10]
INTERVALS = {"stretched": (BLUE, "o", "-"), "percentile": (ORANGE, "s", "--")}


def measure():
    rng, rows = np.random.default_rng(0), []
    for n_tasks in np.repeat(TASKS, N_SETS):
        location, spread = rng.normal(1, 0.5, n_tasks), rng.uniform(0.1, 0.5, n_tasks)
        population = location + spread * rng.lognormal(0, 0.691, (10_000, n_tasks))
        truth = stats.trim_mean(population, 0.25, axis=None)
        for n_runs in RUNS:
            scores = ev.prepare(dict(enumerate(rng.choice(population, (AT_ONCE, n_runs)))))
            for interval in INTERVALS:
                found = ev.aggregate(scores, interval=interval, n_resamples=500, rng=rng)
                iqm = found.query("statistic == 'iqm'")
                held = (iqm["low"] <= truth) & (truth <= iqm["high"])
                rows.append((n_tasks, interval, n_runs, 100 * held.mean()))
    table = pd.DataFrame(rows, columns=["tasks", "interval", "runs", "held"])
    return table.groupby(["tasks", "interval", "runs"])["held"].agg(["mean", "sem"])


def draw(found):
    figure, axes = panels([f"{n} task{'s' * (n > 1)}" for n in TASKS], height=2.5, sharey=True)
    for ax, n_tasks in zip(axes, TASKS, strict=True):
        for interval, (color, marker, dashes) in INTERVALS.items():
            rows, label = found.loc[n_tasks, interval], interval.title()
            ax.errorbar(
                RUNS,
                rows["mean"],
                rows["sem"],
                fmt=marker + dashes,
                color=color,
                markersize=4,
                label=label,
            )
        guide(ax, 95)
        ax.set(xlabel="Runs on each task", xticks=RUNS)
    axes[0].set_ylabel("Intervals that hold the IQM (%)")
    axes[-1].legend(loc="lower right")
    return figure


if __name__ == "__main__":
    caption = (
        f"Simulated. Mean ± SE over {N_SETS} sets of tasks, with {AT_ONCE} experiments each. "
        "The line is the nominal 95%."
    )
    publish(__file__, draw, measure(), caption)
