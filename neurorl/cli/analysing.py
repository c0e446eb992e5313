"""What `fit` and `demo` do once they have their trials."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from neurorl.analysis.analyse import analyse
from neurorl.engine import Task
from neurorl.fitting.posterior import sample
from neurorl.io.output import results_folder
from neurorl.io.provenance import write_run
from neurorl.io.spreadsheet import write_csv
from neurorl.report.analysis import Outputs, write_analysis
from neurorl.report.posterior import write_posteriors


def analyse_and_write(
    trials: pd.DataFrame,
    task: Task,
    options: dict[str, Any],
    seed: int,
    n_jobs: int,
    out: Path,
    record: dict[str, Any],
    inputs: list[Path],
    outputs: Outputs,
    synthetic: str = "",
) -> None:
    with results_folder(out, inputs) as folder:  # first, so that a bad --out costs no wait
        result = analyse(trials, task=task, **options, n_jobs=n_jobs, rng=seed)
        write_analysis(result, folder, outputs, synthetic)
        if synthetic:
            write_csv(trials, folder / "trials.csv")
        write_run(folder / "run.json", {**record, **options, "seed": seed}, inputs)
    print(*filter(None, [synthetic]), result, f"The report is {out / 'report.html'}", sep="\n\n")


def sample_and_write(
    trials: pd.DataFrame,
    task: Task,
    options: dict[str, Any],
    seed: int,
    n_jobs: int,
    out: Path,
    record: dict[str, Any],
    inputs: list[Path],
    figures: str | None,
) -> None:
    own = dict(options)
    learners, (readout, *others) = own.pop("learners"), own.pop("readout")
    del own["habits"]  # as in `fit`, only those named by --free
    if others:
        raise ValueError("--posterior takes one --readout.")
    with results_folder(out, inputs) as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The chains have NOT")  # it is printed first
        posteriors = [
            sample(trials, name, task=task, readout=readout, **own, n_jobs=n_jobs, rng=seed)
            for name in learners
        ]
        write_posteriors(posteriors, folder, figures)
        settings = {**record, **options, "posterior": True, "seed": seed}
        write_run(folder / "run.json", settings, inputs)
    posteriors.sort(key=lambda posterior: posterior.converged)
    print(*posteriors, f"The report is {out / 'report.html'}", sep="\n\n")
