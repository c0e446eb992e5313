"""What chance earns in an episode, and what full knowledge does."""

import numpy as np
import pandas as pd

from neurorl.experiments.arena import Arena
from neurorl.experiments.design import Evaluation
from neurorl.experiments.entrant import read_entrant
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.job import Job
from neurorl.experiments.runner import Runner
from neurorl.tasks.tabular import Tabular

_RUNS, _STEPS = 10, 5000


def baselines(experiment: Experiment, runner: Runner) -> pd.DataFrame:
    """`task, random, oracle`: exact on a table of outcomes. Elsewhere `random` is simulated."""
    design, rows = experiment.design.model_copy(update={"steps": _STEPS}), []
    of_returns = design.evaluation.measure == "return"
    if of_returns:
        design = design.model_copy(update={"evaluation": Evaluation(episodes=0)})
    for arena in experiment.arenas:
        name, task = arena.name, arena.task
        if isinstance(task, Tabular) and of_returns:
            rows.append((name, task.expected_return(random=True), task.expected_return(), True))
            continue
        short = Arena(name, task, max(_STEPS, task.max_steps))
        job = Job(design, read_entrant("", "random", {}), short, ("chance",), {}, range(_RUNS))
        (found,) = runner.perform([job], "Baseline")
        rows.append(
            (name, np.mean(found.training if of_returns else found.evaluation), np.nan, False)
        )
    return pd.DataFrame(rows, columns=["task", "random", "oracle", "exact"])
