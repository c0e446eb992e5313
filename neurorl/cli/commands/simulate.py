from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neurorl.cli.outputs import Figures
from neurorl.cli.workers import Jobs, Scheduler, workers


def simulate(
    experiment: Annotated[Path, Argument(help="A TOML file of learners, tasks and a budget.")],
    out: Annotated[
        Path, Option(help="The folder for the results. Give the same one again to resume.")
    ],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Discard the runs that the folder holds.")
    ] = False,
    figures: Figures = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Run learners on tasks over many seeds, and compare them."""
    from neurorl.analysis.experiment import run_experiment
    from neurorl.experiments.experiment import read_experiment
    from neurorl.experiments.store import stored_defaults
    from neurorl.io.output import results_folder
    from neurorl.io.provenance import write_run
    from neurorl.report.experiment import write_experiment

    if out.is_file():
        raise ValueError(f"{out} is a file. Give --out a folder.")
    as_read = experiment.read_bytes()
    plan = read_experiment(experiment, stored_defaults(out / "progress", overwrite))
    with suppress(BrokenPipeError):  # a reader that has stopped must not stop the runs
        print(*plan.in_words(), sep="\n", end="\n\n", flush=True)
    with workers(jobs, scheduler) as n_jobs:
        result = run_experiment(plan, n_jobs=n_jobs, progress=out / "progress", overwrite=overwrite)
    # The file may have been edited during a long run, and then its digest would mislead.
    inputs = [experiment] if experiment.is_file() and experiment.read_bytes() == as_read else []
    with results_folder(out, inputs) as folder:
        write_experiment(result, folder, title=experiment.stem, figures=figures)
        options = {"command": "simulate", **plan.config.model_dump(), "understood": plan.in_words()}
        write_run(folder / "run.json", options, inputs)
    # Last, since whatever reads the output may have stopped, as `head` does.
    print(f"{result}\n\nThe report is {out / 'report.html'}, beside the tables.")
