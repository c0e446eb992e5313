"""What `fit` and `demo` do once they have their trials."""

from pathlib import Path
from typing import Any

import pandas as pd

from neurorl.analysis.analyse import analyse
from neurorl.engine import Task
from neurorl.io.output import results_folder
from neurorl.io.provenance import write_run
from neurorl.io.spreadsheet import write_csv
from neurorl.report.analysis import write_analysis


def analyse_and_write(
    trials: pd.DataFrame,
    task: Task,
    options: dict[str, Any],
    seed: int,
    n_jobs: int,
    out: Path,
    record: dict[str, Any],
    inputs: list[Path],
    synthetic: str = "",
) -> None:
    with results_folder(out, inputs) as folder:  # first, so that a bad --out costs no wait
        result = analyse(trials, task=task, **options, n_jobs=n_jobs, rng=seed)
        write_analysis(result, folder, synthetic)
        if synthetic:
            write_csv(trials, folder / "trials.csv")
        write_run(folder / "run.json", {**record, **options, "seed": seed}, inputs)
    print(*filter(None, [synthetic]), result, f"The report is {out / 'report.html'}", sep="\n\n")
