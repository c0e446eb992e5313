"""Finished runs as plain tables, and what a reader must know about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, counted, listing
from neurorl.evaluation.grid import Curves
from neurorl.experiments.algorithm import Rule
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.outside import Outside
from neurorl.experiments.ranges import Range, is_number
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


def runs_table(finished: Finished, runner: Runner) -> pd.DataFrame:
    parts, has_outside = [], any(isinstance(job.algorithm, Outside) for job, _ in finished)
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
        if has_outside:
            columns |= {"failed": result.failure != "", "failure": result.failure}
        for k, (name, span) in enumerate(job.algorithm.ranges.items()):
            columns[name] = _shown(span, result.values[:, k, -1])
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def curves_by_task(finished: Finished, runner: Runner) -> dict[Label, Curves]:
    """The curve of a diverged run is held down to chance, as its score is.

    An outside algorithm that showed only its final policy has no curve.
    """
    by_task: dict[Label, Curves] = {}
    for job, result in finished:
        if (
            isinstance(job.algorithm, Outside)
            and np.isnan(result.curve[result.failure == ""]).any()
        ):
            continue
        steps = curve_points(job.benchmark.budget, job.n_points)
        scores = by_task.setdefault(job.benchmark.name, Curves(steps, {})).scores
        scores[job.algorithm.name] = runner.capped(job, result.diverged[:, None], result.curve)
    return by_task


def settings_table(finished: Finished) -> pd.DataFrame:
    """What each learner was run with, and how that came about."""
    rows = [{**_names(job), **row} for job, _ in finished for row in _settings(job)]
    return pd.DataFrame(rows, columns=["algorithm", "task", "name", "value", "source", "at_edge"])


def _used(job: Job) -> tuple[dict[str, Any], set[str], set[str]]:
    """Each value that a learner had, those that were given, and those that follow a range."""
    algorithm, task = job.algorithm, job.benchmark.task
    chosen = job.values or algorithm.start(task)
    if not isinstance(algorithm, Rule):
        values = algorithm.defaults(task) | algorithm.given
        values = {name: x if is_number(x) else str(x) for name, x in values.items()}
        return values | algorithm.shown(chosen), {*algorithm.given}, {*algorithm.ranges}
    model = algorithm.model(task, chosen)
    values = {"policy": "greedy" if model.greedy else "softmax"}
    values |= {k: model.value(k) for k in model.parameters if k != "beta" or not model.greedy}
    values |= model.learner.all_settings() if task.n_dimensions else model.learner.settings
    tied = {name for name in model.parameters if model.owner(name) in algorithm.ranges}
    return values, {*algorithm.given, *algorithm.settings}, {*algorithm.ranges, *tied}


def _settings(job: Job) -> Iterator[dict[str, Any]]:
    (values, given, varying), tuning = _used(job), job.config.tuning
    for name, value in values.items():
        source = "given" if name in given else "default"
        span = job.algorithm.ranges.get(name)
        yield {
            "name": name,
            "value": None if name in varying and job.values is None else value,
            "source": (job.config.method or "start") if span else source,
            "at_edge": bool(span and tuning and tuning.searches and span.is_at_edge(value)),
        }


def _shown(span: Range, values: np.ndarray) -> Any:
    return [None if np.isnan(x) else span.shown(x) for x in values] if span.labels else values


def schedules_table(finished: Finished) -> pd.DataFrame | None:
    """The values that each population's winner inherited, in the round that ends at each step."""
    parts = []
    for job, result in finished:
        if job.adapts:
            levels = [
                *([x] for x in _names(job).values()),
                np.add(job.runs, 1),
                list(job.algorithm.ranges),
                curve_points(job.benchmark.budget, job.n_points),
            ]
            index = pd.MultiIndex.from_product(
                levels, names=[*_names(job), "run", "parameter", "step"]
            )
            part = pd.DataFrame({"value": result.values.ravel()}, index).reset_index().dropna()
            if any(span.labels for span in job.algorithm.ranges.values()):
                cells = zip(part["parameter"], part["value"], strict=True)
                part["value"] = [job.algorithm.ranges[name].shown(x) for name, x in cells]
            parts.append(part)
    return pd.concat(parts, ignore_index=True) if parts else None


def _about_outside(tables: ExperimentTables) -> list[str]:
    if not tables.experiment.has_outside:
        return []
    said, undrawn = [], {}
    for (name, task), runs in tables.runs.groupby(["algorithm", "task"], sort=False):
        if reasons := runs.loc[runs["failed"], "failure"].tolist():
            first = reasons[0].rstrip(".")
            said.append(
                f"{name} failed in {len(reasons)} of {counted(len(runs), 'run')} on {task}, and "
                f"each of those scores what random choice earns. The first {first}."
            )
        curves = tables.curves_by_task.get(task)
        if curves is None or name not in curves.scores:
            undrawn[name] = True
    for stage, table in ("tuning", tables.tuning), ("sensitivity", tables.sensitivity):
        if table is not None and "failed" in table and table["failed"].any():
            names = listing(table.loc[table["failed"] > 0, "algorithm"].unique())
            said.append(f"Some runs of {names} failed in the {stage} stage; see {stage}.csv.")
    if undrawn:
        said.append(
            f"There is no learning curve for {listing(undrawn)}. To get one, call "
            "env.watch(policy) in train."
        )
    return said


def notes(tables: ExperimentTables) -> list[str]:
    said, runs = list(tables.cautions), tables.runs
    if runs["diverged"].any():
        counts = runs.groupby(["algorithm", "task"], sort=False)["diverged"].agg(["sum", "size"])
        cases = [f"{n} of {m} of {a} on {t}" for (a, t), n, m in counts.itertuples() if n]
        rule = " or what random choice earns, whichever is less"
        rule = rule if tables.experiment.config.diverged == "capped" else ""
        said.append(f"Some runs diverged: {listing(cases)}. Each scores what it earned{rule}.")
    said += _about_outside(tables)
    edges = tables.settings.loc[
        list(tables.settings["at_edge"]), ["algorithm", "task", "name", "value"]
    ]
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
