"""The 8 discrete tasks of Jordan et al. x 6 complete algorithms x 1,000 runs, on one core."""

import time
from pathlib import Path

import neurorl as nrl

if __name__ == "__main__":
    began = time.process_time()
    runs = nrl.run_experiment(Path(__file__).parents[1] / "tasks" / "jordan2020.toml").runs
    spent = time.process_time() - began
    print(f"{len(runs):,} runs and {runs['n_steps'].sum():,} steps in {spent:.0f} CPU seconds.\n")
    ranking = nrl.evaluation.performance_percentiles(runs[["algorithm", "task", "run", "score"]])
    ranking["diverged"] = ranking["name"].map(runs.groupby("algorithm")["diverged"].sum())
    print(nrl.evaluation.to_markdown(ranking.sort_values("rank")))
