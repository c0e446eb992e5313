"""Jordan et al. 2020: 11 complete algorithms on 15 tasks, beside the published results.

Claim: once each run must draw its own hyperparameters, the algorithms that adapt their learning
rate (Parl2) rank above those that do not. Yet Q-Parl2 is near the bottom on pinball.

Departures: far fewer runs than their 10,000, and those in docs/continuous-control.md.

`make jordan` remakes our scores. `PUBLISHED` quotes the aggregate percentiles that the authors
report (github.com/ScottJordan/EvaluationOfRLAlgs).
"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from _common import panels, publish

import neurorl as nrl
from neurorl.plots.style import BLUE, ORANGE

FOLDER = Path(__file__).parent
TASKS = list(tomllib.loads((FOLDER.parent / "tasks" / "jordan2020.toml").read_text())["tasks"])
PUBLISHED = {
    "Sarsa-Parl2": 0.4623,
    "Q-Parl2": 0.4523,
    "AC-Parl2": 0.1578,
    "Sarsa-s": 0.0930,
    "AC-s": 0.0851,
    "Sarsa": 0.0831,
    "AC": 0.0785,
    "Q-s": 0.0689,
    "Q": 0.0640,
    "NAC-TD": 0.0516,
    "PPO": 0.0508,
}


def measure():
    runs = pd.read_csv(FOLDER / "jordan2020_scores.csv")
    scores = runs.melt(["task", "run"], var_name="algorithm", value_name="score")
    ranking = nrl.evaluation.performance_percentiles(scores, interval="pbp_t").set_index("name")
    cells = runs.drop(columns="run").groupby("task")
    in_order = {"index": TASKS, "columns": list(PUBLISHED)}
    return {
        "ranking": ranking.loc[list(PUBLISHED)].assign(published=PUBLISHED),
        "ranks": cells.mean().rank(axis=1, ascending=False).reindex(**in_order),
        "runs": cells.size(),
    }


def draw(found):
    titles = ["Performance percentiles", "Rank of our mean return on each task"]
    figure, (overall, tasks) = panels(titles, height=3.8, width_ratios=[2, 5])
    ranking, rows = found["ranking"], np.arange(len(PUBLISHED))
    overall.hlines(rows - 0.12, ranking["low"], ranking["high"], color=BLUE, alpha=0.25, lw=1)
    overall.plot(ranking["estimate"], rows - 0.12, "o", c=BLUE, ms=4, label="ours")
    overall.plot(ranking["published"], rows + 0.18, "D", c=ORANGE, ms=3.5, label="published")
    overall.set_yticks(rows, ranking.index)
    overall.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, None), xlabel="Aggregate percentile")
    overall.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize=7)
    ranks = found["ranks"].T.to_numpy()
    tasks.imshow(-ranks, cmap="Blues", vmin=-11, vmax=6, aspect="auto")
    for (row, column), rank in np.ndenumerate(ranks):
        tasks.text(column, row, f"{rank:.0f}", ha="center", va="center", fontsize=8)
    tasks.set_xticks(
        range(len(TASKS)), TASKS, size=7, rotation=45, ha="right", rotation_mode="anchor"
    )
    tasks.set_yticks([])
    return figure


if __name__ == "__main__":
    found = measure()
    print(found["ranking"].round(3).to_string(), found["runs"], sep="\n")
    sizes = f"{found['runs'].min()} to {found['runs'].max()}"
    note = (
        f"Simulated, {sizes} runs of each algorithm on each task; the paper has 10,000. a: 95% "
        "PBP-t intervals, for all at once, which so few runs leave too wide to order anything."
    )
    publish(__file__, draw, found, note)
