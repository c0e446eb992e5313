"""Run the benchmark of Jordan et al., and store each run's score for the figure: `make jordan`.

Each task has a folder of its own under results/, so the same command resumes.
"""

import argparse
import time
import tomllib
from pathlib import Path

import pandas as pd

import neurorl as nrl

ROOT = Path(__file__).parents[1]
SCORES = ROOT / "figures" / "jordan2020_scores.csv"


def main():
    plan = tomllib.loads((ROOT / "tasks" / "jordan2020.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=plan["tasks"], help="by default all")
    parser.add_argument("--runs", type=int, default=plan["runs"])
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for task in options.tasks:
        began = time.process_time()
        part = plan | {"runs": options.runs, "points": 1, "tasks": {task: plan["tasks"][task]}}
        folder = ROOT / "results" / "jordan2020" / f"{task}, {options.runs} runs"
        runs = nrl.run_experiment(part, n_jobs=options.jobs, progress=folder).runs
        print(
            f"{task}: {runs['n_steps'].sum():,} steps in {time.process_time() - began:.0f} CPU "
            f"seconds; {runs['diverged'].sum()} of {len(runs):,} runs diverged",
            flush=True,
        )
        # A row for each run, and a column for each algorithm.
        table = runs.pivot(index=["task", "run"], columns="algorithm", values="score")
        table = table[list(plan["learners"])].reset_index()
        if SCORES.exists():
            table = pd.concat([pd.read_csv(SCORES).query("task != @task"), table])
        table.sort_values(["task", "run"]).to_csv(SCORES, index=False, float_format="%.7g")


if __name__ == "__main__":
    main()
