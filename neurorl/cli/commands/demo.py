from pathlib import Path
from typing import Annotated

from typer import Option

from neurorl.cli.outputs import Figures, Steps
from neurorl.cli.workers import Jobs, workers


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")] = Path(
        "results/demo"
    ),
    seed: Annotated[int, Option(metavar="N", min=0, help="For the synthetic data.")] = 0,
    steps: Steps = False,
    figures: Figures = None,
    jobs: Jobs = -1,
) -> None:
    """Run the whole analysis on synthetic animals whose learning rule is known."""
    import numpy as np

    import neurorl as nrl
    from neurorl.cli.analysing import analyse_and_write
    from neurorl.io.trials import sizes_of
    from neurorl.report.analysis import Outputs

    rng = np.random.default_rng(seed)
    task = nrl.task("bandit", block=25)
    params = {"alpha": 0.3, "beta": 3.0}
    sim = nrl.simulate(task, "sarsa", params, n_subjects=12, n_sessions=5, n_trials=200, rng=rng)
    trials = nrl.record(sim, readout="rpe", snr=1.0, rng=rng)
    options = {"signals": {"da_cue": "cue", "da_outcome": "outcome"}}
    synthetic = (
        "These data are synthetic: the animals learn by sarsa, and the signals are its prediction "
        "error plus as much noise."
    )
    print(made := f"Simulated {sizes_of(trials)}.", end="\n\n", flush=True)
    with workers(jobs, None) as n_jobs:
        record = {"command": "demo", "task": task.name, "params": params, "understood": [made]}
        outputs = Outputs(steps, figures)
        analyse_and_write(trials, task, options, seed, n_jobs, out, record, [], outputs, synthetic)
