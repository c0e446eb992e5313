"""Run an experiment, and compare its algorithms."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl._display import Displayable
from neurorl.analysis.comparison import Comparison, compare
from neurorl.experiments import chance, results
from neurorl.experiments.experiment import Experiment, Source, read_experiment
from neurorl.experiments.results import ExperimentTables
from neurorl.experiments.stages import run_stages
from neurorl.experiments.store import stored_defaults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class _Overruled(Comparison):
    """A comparison whose verdict is not its tests': AdaStop decided, or nobody beat chance."""

    paragraphs: list[str]

    def findings(self) -> list[str]:
        return self.paragraphs


class ExperimentResult(Displayable, ExperimentTables):
    """What `run_experiment` found. The tables of parts that were not asked for are None.

    Attributes
    ----------
    runs : DataFrame
        Each run's score, returns, seeds and tuned values.
    baselines, settings : DataFrame
        What random choice and the oracle earn, and what each learner was run with.
    tuning, sensitivity, regions, schedules, adastop : DataFrame or None
        The results of those stages.

    Examples
    --------
    >>> spec = {"runs": 3, "steps": 2000, "tasks": ["cliff"], "learners": ["sarsa"]}
    >>> table = nrl.run_experiment(spec).overview()
    """

    @property
    def scores(self) -> pd.DataFrame:
        """`algorithm, task, run, score, diverged`, and with outside algorithms `failed`."""
        return self.runs.filter(["algorithm", "task", "run", "score", "diverged", "failed"])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """`algorithm, task, run, step, score`. With a budget in episodes, `step` counts those."""
        parts = [
            pd.DataFrame(
                {
                    "algorithm": name,
                    "task": task,
                    "run": np.arange(1, len(runs) + 1).repeat(len(curves.steps)),
                    "step": np.tile(curves.steps, len(runs)),
                    "score": runs.ravel(),
                }
            )
            for task, curves in self.curves_by_task.items()
            for name, runs in curves.scores.items()
        ]
        if not parts:
            return pd.DataFrame(columns=["algorithm", "task", "run", "step", "score"])
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def comparison(self) -> Comparison:
        """`compare` on the scores. Several tasks are first put on one scale."""
        config, scores = self.experiment.config, evaluation.prepare(self.scores)
        scale, remarks = None, results.notes(self)
        if len(self.baselines) > 1:
            scale = chance.reference_scores(self.scores, self.baselines)
            rest = "Curves, mean returns and scores.csv are in each task's own reward."
            remarks.append(f"{chance.scale_in_words(self.baselines)} {rest}")
        comparison = compare(scores, normalise=scale, rng=config.seed)
        curves = self.curves_by_task if config.points > 1 else {}
        comparison = replace(comparison, scores=replace(comparison.scores, curves=curves))
        beats = chance.beats_random(self.scores, self.baselines)
        at_chance = chance.no_better_than_chance(beats, self.baselines)
        paragraphs = [] if self.adastop is None else results.decisions(self.adastop)
        if beats.any():
            remarks = [*at_chance, *remarks]
        else:
            paragraphs = [" ".join([*at_chance, "So none is called best."]), *paragraphs]
        comparison = replace(comparison, notes=[*remarks, *comparison.notes])
        return _Overruled(**vars(comparison), paragraphs=paragraphs) if paragraphs else comparison

    def overview(self) -> pd.DataFrame:
        """Each learner's mean returns on each task, beside the baselines."""
        groups = self.runs.groupby(["task", "algorithm"], sort=False)
        table = groups[["score", "training", "evaluation"]].mean()
        counts = groups[list(self.runs.filter(["diverged", "failed"]))].sum()
        table = table.assign(runs=groups.size()).join(counts).reset_index()
        return table.merge(self.baselines[["task", "random", "oracle"]]).dropna(axis=1, how="all")

    def tables(self) -> dict[str, pd.DataFrame]:
        attributes = {x.name: getattr(self, x.name) for x in fields(self)}
        return {"scores": self.scores} | {
            k: x for k, x in attributes.items() if isinstance(x, pd.DataFrame)
        }

    def plot(self, task: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """The learning curves on a task, by default the first, with the oracle's return."""
        from neurorl.plots.experiments import plot_training

        config = self.experiment.config
        scores = replace(evaluation.prepare(self.scores), curves=self.curves_by_task)
        task = self.experiment.benchmarks[0].name if task is None else task
        if task in self.baselines["task"].tolist() and task not in self.curves_by_task:
            raise ValueError(
                f"No algorithm has a curve on {task}. Call env.watch(policy) in train."
            )
        oracle = dict(zip(self.baselines["task"], self.baselines["oracle"], strict=True)).get(task)
        of_returns = config.evaluation.measure == "return"
        label = f"Return in {config.score}" if of_returns else "Minus the RMS prediction error"
        return plot_training(scores, task, oracle=oracle, unit=config.unit, label=label, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        return self.comparison.verdict, [self.overview()]


def run_experiment(
    experiment: Source | Experiment,
    *,
    n_jobs: int | None = None,
    progress: str | Path | None = None,
    overwrite: bool = False,
) -> ExperimentResult:
    """Run learners x tasks x seeds, as a TOML file or a dict of the same shape describes.

    In a dict, `learner` and `task` may also be classes or objects, and `learner` a function
    `train(env, steps, seed, **values)` that returns `policy(observation)`.

    Parameters
    ----------
    experiment : path or table
        The file, or the dict.
    n_jobs : int, optional
        The threads to use; under `joblib.parallel_config`, its backend takes the work. The results
        never depend on it.
    progress : str or Path, optional
        A folder that keeps finished runs, so that the same call resumes. One that holds a different
        experiment is refused, unless `overwrite`.
    overwrite : bool
        Discard the runs that `progress` holds.

    Returns
    -------
    ExperimentResult
        Every run's score and curve, and their comparison.

    Examples
    --------
    >>> spec = {"runs": 3, "steps": 2000, "tasks": ["cliff"], "learners": ["sarsa"]}
    >>> len(nrl.run_experiment(spec).scores)
    3
    """
    folder = None if progress is None else Path(progress)
    if not isinstance(experiment, Experiment):
        experiment = read_experiment(experiment, stored_defaults(folder, overwrite))
    return ExperimentResult(**vars(run_stages(experiment, n_jobs, folder, overwrite)))
