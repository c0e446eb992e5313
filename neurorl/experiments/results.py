"""Finished runs as plain tables, and what a reader must know about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing
from neurorl.evaluation.grid import Curves
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.running import Job, Runner
from neurorl.experiments.training import RunResult, curve_points

Finished = list[tuple[Job, RunResult]]


@dataclass(frozen=True, repr=False, eq=False)
class ExperimentTables:
    experiment: Experiment
    runs: pd.DataFrame  # each run's score, both returns, seeds, and the values of its ranges
    curves_by_task: dict[Label, Curves]
    baselines: pd.DataFrame
    settings: pd.DataFrame
    tuning: pd.DataFrame | None
    sensitivity: pd.DataFrame | None
    regions: pd.DataFrame | None
    schedules: pd.DataFrame | None
    adastop: pd.DataFrame | None
    cautions: list[str]  # from the learners


def _names(job: Job) -> dict[str, Any]:
    return {"algorithm": job.algorithm.name, "task": job.benchmark.name}


def _adapts(job: Job) -> bool:
    return job.values is None and job.config.method == "population"


def runs_table(finished: Finished, runner: Runner) -> pd.DataFrame:
    parts = []
    for job, result in finished:
        agent, environment = zip(*map(job.seeds, job.runs), strict=True)
        columns = {
            **_names(job),
            "run": np.add(job.runs, 1),
            "score": runner.scores(job, result),
            **{k: getattr(result, k) for k in ("diverged", "training", "evaluation", "n_steps")},
            "agent_seed": agent,
            "environment_seed": environment,
        }
        values = dict(zip(job.algorithm.ranges, result.values[..., -1].T, strict=True))
        parts.append(pd.DataFrame(columns | values))
    return pd.concat(parts, ignore_index=True)


def curves_by_task(finished: Finished, runner: Runner) -> dict[Label, Curves]:
    """The curve of a diverged run is held down to chance, as its score is."""
    by_task: dict[Label, Curves] = {}
    for job, result in finished:
        curves = by_task.setdefault(
            job.benchmark.name,
            Curves(curve_points(job.benchmark.budget, job.n_points), {}, 0.0, ""),
        )
        curves.scores[job.algorithm.name] = runner.capped(
            job, result.diverged[:, None], result.curve
        )
    return by_task


def settings_table(finished: Finished) -> pd.DataFrame:
    """What each learner was run with, and how that came about."""
    rows = [{**_names(job), **row} for job, _ in finished for row in _settings(job)]
    return pd.DataFrame(rows)


def _settings(job: Job) -> Iterator[dict[str, Any]]:
    algorithm, task, tuning = job.algorithm, job.benchmark.task, job.config.tuning
    model = algorithm.model(task, job.values or algorithm.start(task))
    values: dict[str, Any] = {"policy": "greedy" if model.greedy else "softmax"}
    values |= {k: model.value(k) for k in model.parameters if k != "beta" or not model.greedy}
    for name, value in (values | model.learner.settings).items():
        source = "given" if name in algorithm.given | algorithm.settings else "default"
        span = algorithm.ranges.get(name)
        varies = (model.owner(name) if name in model.parameters else name) in algorithm.ranges
        yield {
            "name": name,
            "value": None if varies and job.values is None else value,
            "source": (job.config.method or "start") if span else source,
            "at_edge": bool(span and tuning and tuning.searches and span.is_at_edge(value)),
        }


def schedules_table(finished: Finished) -> pd.DataFrame | None:
    """The values that each population's winner inherited, in the round that ends at each step."""
    parts = []
    for job, result in finished:
        if _adapts(job):
            levels = [
                *([x] for x in _names(job).values()),
                np.add(job.runs, 1),
                list(job.algorithm.ranges),
                curve_points(job.benchmark.budget, job.n_points),
            ]
            index = pd.MultiIndex.from_product(
                levels, names=[*_names(job), "run", "parameter", "step"]
            )
            parts.append(pd.DataFrame({"value": result.values.ravel()}, index).reset_index())
    return pd.concat(parts, ignore_index=True) if parts else None


def notes(tables: ExperimentTables) -> list[str]:
    said, runs = list(tables.cautions), tables.runs
    if runs["diverged"].any():
        counts = runs.groupby(["algorithm", "task"], sort=False)["diverged"].agg(["sum", "size"])
        cases = [f"{n} of {m} of {a} on {t}" for (a, t), n, m in counts.itertuples() if n]
        said.append(
            f"Some runs diverged: {listing(cases)}. Each scores what it earned or what random "
            "choice earns, whichever is less."
        )
    edges = tables.settings.query("at_edge")[["algorithm", "task", "name", "value"]]
    edges = edges.set_axis(["algorithm", "task", "parameter", "best"], axis=1)
    if tables.regions is not None:
        edges = pd.concat([edges, tables.regions.query("at_edge")[edges.columns]])
    if cases := [
        f"{name} = {x:.3g} for {algorithm} on {task}"
        for algorithm, task, name, x in edges.drop_duplicates(edges.columns[:3]).itertuples(False)
    ]:
        said.append(
            f"A best value is at the edge of its range: {listing(cases)}. Widen the range if you "
            "can; a learner that it holds back is not fairly compared."
        )
    if tables.tuning is not None:
        said.append(
            "The verdict is about the settings that tuning found. Tuning again on other seeds may "
            "find others."
        )
    if tables.adastop is not None:
        said.append(
            "The runs were added until AdaStop decided. The intervals and p-values in the tables "
            "assume a number fixed beforehand, so they only describe."
        )
    return said


def decisions(adastop: pd.DataFrame) -> list[str]:
    """AdaStop's verdict on each task."""
    paragraphs = []
    for task, pairs in adastop.groupby("task", sort=False):
        words = {
            "larger": "{a} beats {b} (after {n_runs} runs each)",
            "smaller": "{b} beats {a} (after {n_runs} runs each)",
        }
        undecided = "{a} and {b} cannot be told apart in {n_runs} runs each"
        cases = [words.get(x["decision"], undecided).format(**x) for x in pairs.to_dict("records")]
        paragraphs.append(f"On {task}, by AdaStop: {'; '.join(cases)}.")
    return paragraphs
