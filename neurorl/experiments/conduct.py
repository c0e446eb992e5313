"""An experiment from start to finish: baselines, tuning, sensitivity, and the final runs."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurorl.engine.agent import Agent
from neurorl.engine.world import World
from neurorl.evaluation.grid import Curves
from neurorl.experiments import tables
from neurorl.experiments.baselines import baselines
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.final import final_runs
from neurorl.experiments.identity import identity
from neurorl.experiments.runner import Runner
from neurorl.experiments.sensitivity import regions, sweep
from neurorl.experiments.store import Store
from neurorl.experiments.tuning import Chosen, tune


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    experiment: Experiment
    runs: pd.DataFrame  # each run's score, both returns, seeds, and the values of its ranges
    curves_by_task: dict[str, Curves]
    baselines: pd.DataFrame
    settings: pd.DataFrame
    tuning: pd.DataFrame | None
    sensitivity: pd.DataFrame | None
    regions: pd.DataFrame | None
    schedules: pd.DataFrame | None
    adastop: pd.DataFrame | None
    cautions: list[str]  # from the learners


def conduct(
    experiment: Experiment, n_jobs: int | None, progress: Path | None, overwrite: bool
) -> Findings:
    design = experiment.design
    chosen = {(x.name, y.name): x.start(y.task) for x, y in experiment.cells}
    cautions = _compile(experiment, chosen)
    store = Store(progress, identity(experiment) if progress else {}, overwrite)
    runner = Runner(store, n_jobs, floors={})
    references = baselines(experiment, runner)
    runner.floors.update(zip(references["task"], references["random"], strict=True))
    trials = sweeps = None
    if design.tuning and design.tuning.searches:
        best, trials = tune(experiment, design.tuning, runner)
        chosen |= best
    if design.sensitivity:
        sweeps = sweep(experiment, design.sensitivity, chosen, runner)
    finished, decisions = final_runs(experiment, chosen, runner)
    if store.n_reused:
        logging.getLogger("neurorl").info("Reused %d runs from %s", store.n_reused, progress)
    return Findings(
        experiment,
        tables.runs_table(finished, runner),
        tables.curves_by_task(finished, runner),
        references,
        tables.settings_table(finished),
        trials,
        sweeps,
        None if sweeps is None else regions(sweeps),
        tables.schedules_table(finished),
        decisions,
        cautions,
    )


def _compile(experiment: Experiment, values: Chosen) -> list[str]:
    """Before any work, so that a rule that cannot compile costs none. Gives their cautions."""
    cautions = []
    for arena in experiment.arenas:
        World(arena.task, drawing=True)
    for entrant, arena in experiment.cells:
        model = entrant.model(arena.task, values[entrant.name, arena.name])
        Agent(model)
        notes = model.learner.cautions(arena.task, None)
        cautions += [f"{entrant.name} on {arena.name}: {note}" for note in notes]
    return cautions
