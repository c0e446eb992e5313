from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl.api.compare import compare
from neurorl.api.comparison import Comparison
from neurorl.api.display import Shown
from neurorl.experiments import notes
from neurorl.experiments.conduct import Findings, conduct
from neurorl.experiments.experiment import Source, read_experiment


@dataclass(frozen=True, repr=False, eq=False)
class _Sequential(Comparison):
    """A comparison whose runs were added until AdaStop decided, so the verdict is AdaStop's."""

    decisions: list[str]

    def findings(self) -> list[str]:
        return self.decisions


class ExperimentResult(Shown, Findings):
    """What `run_experiment` found. The tables of parts that were not asked for are None."""

    @property
    def scores(self) -> pd.DataFrame:
        """`algorithm, task, run, score, diverged`."""
        return self.runs[["algorithm", "task", "run", "score", "diverged"]]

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
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def comparison(self) -> Comparison:
        """`compare` on the scores. Several tasks are first put on one scale."""
        design, scores = self.experiment.design, evaluation.prepare(self.scores)
        scale, remarks = None, notes.notes(self)
        if len(self.baselines) > 1:
            scale, remark = notes.common_scale(self.baselines)
            remarks.append(remark)
        found = compare(scores, normalise=scale, rng=design.seed)
        curves = self.curves_by_task if design.points > 1 else {}
        found = replace(found, scores=replace(found.scores, curves=curves))
        found = replace(found, notes=[*remarks, *found.notes])
        if self.adastop is None:
            return found
        return _Sequential(**vars(found), decisions=notes.decisions(self.adastop))

    def overview(self) -> pd.DataFrame:
        """Each learner's mean returns on each task, beside the baselines."""
        groups = self.runs.groupby(["task", "algorithm"], sort=False)
        table = groups[["score", "training", "evaluation"]].mean()
        table = table.assign(runs=groups.size(), diverged=groups["diverged"].sum()).reset_index()
        return table.merge(self.baselines.drop(columns="exact")).dropna(axis=1, how="all")

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {x.name: getattr(self, x.name) for x in fields(self)}
        return {"scores": self.scores} | {
            k: x for k, x in found.items() if isinstance(x, pd.DataFrame)
        }

    def plot(self, task: str | None = None, *, ax: Any = None) -> Any:
        """The learning curves on a task, by default the first, with the oracle's return."""
        from neurorl.plots.experiments import plot_training

        design = self.experiment.design
        scores = replace(evaluation.prepare(self.scores), curves=self.curves_by_task)
        task = self.experiment.arenas[0].name if task is None else task
        oracle = dict(zip(self.baselines["task"], self.baselines["oracle"], strict=True)).get(task)
        of_returns = design.evaluation.measure == "return"
        label = f"Return in {design.score}" if of_returns else "Minus the RMS prediction error"
        return plot_training(scores, task, oracle=oracle, unit=design.unit, label=label, ax=ax)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return self.comparison.verdict, [self.overview()]


def run_experiment(
    experiment: Source,
    *,
    n_jobs: int | None = None,
    progress: str | Path | None = None,
    overwrite: bool = False,
) -> ExperimentResult:
    """Run learners x tasks x seeds, as a TOML file or a dict of the same shape describes.

    In a dict, `learner` and `task` may also be classes or objects.

    n_jobs: the threads to use; under `joblib.parallel_config`, its backend takes the work. The
        results never depend on it.
    progress: a folder that keeps finished runs, so that the same call resumes. One that holds a
        different experiment is refused, unless `overwrite`.
    """
    folder = None if progress is None else Path(progress)
    return ExperimentResult(**vars(conduct(read_experiment(experiment), n_jobs, folder, overwrite)))
