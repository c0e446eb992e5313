"""Jordan et al. 2020, on their eight discrete tasks.

Claim: once each run must draw its own hyperparameters, the algorithms that adapt their learning
rate (Parl2) rank above those that do not.

Departures: no continuous tasks, NAC-TD or PPO; 100 runs, not 10,000; greedy ties are broken at
random; and a time limit cuts an episode short without making its last state worth 0.
"""

import tomllib
from pathlib import Path

from _common import PATTERN, panels, publish

import neurorl as nrl
from neurorl.plots.comparison import plot_intervals

EXPERIMENT, N_RUNS = Path(__file__).parents[1] / "tasks" / "jordan2020.toml", 100


def measure():
    scores = nrl.run_experiment(tomllib.loads(EXPERIMENT.read_text()) | {"runs": N_RUNS}).scores
    ranks = scores.groupby("task")["score"].rank(pct=True)
    by_task = ranks.groupby([scores["algorithm"], scores["task"]], sort=False).mean()
    ranking = nrl.evaluation.performance_percentiles(scores, interval="pbp_t")
    return ranking.sort_values("estimate", ascending=False), by_task.unstack(sort=False)


def draw(found):
    ranking, by_task = found
    titles = ["Performance percentiles", "Mean rank among a task's runs (%)"]
    figure, (overall, tasks) = panels(titles, height=3.1, width_ratios=[2, 3])
    plot_intervals(ranking, ax=overall)
    table = 100 * by_task.loc[ranking["name"]]
    tasks.imshow(table, cmap="Blues", vmin=0, vmax=140, aspect="auto")
    for row, cells in enumerate(table.to_numpy()):
        for column, x in enumerate(cells):
            tasks.text(column, row, f"{x:.0f}", ha="center", va="center", fontsize=8)
    labels = [name.replace("gridworld", "grid").replace(", ", "\n") for name in table.columns]
    tasks.set_xticks(range(len(labels)), labels, fontsize=7)
    tasks.set_yticks([])
    return figure


if __name__ == "__main__":
    found = measure()
    print(found[0].round(3).to_string(index=False))
    note = f"{N_RUNS} runs of each algorithm on each task. a: 95% PBP-t intervals, for all at once."
    publish(__file__, draw, found, f"{PATTERN} {note}")
