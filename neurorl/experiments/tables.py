"""Finished runs as plain tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from neurorl.evaluation.grid import Curves
from neurorl.experiments.final import Finished
from neurorl.experiments.job import Job
from neurorl.experiments.runner import Runner
from neurorl.experiments.trainee import curve_points


def _names(job: Job) -> dict[str, Any]:
    return {"algorithm": job.entrant.name, "task": job.arena.name}


def _adapts(job: Job) -> bool:
    return job.values is None and job.design.method == "population"


def runs_table(finished: Finished, runner: Runner) -> pd.DataFrame:
    parts = []
    for job, outcome in finished:
        agent, environment = zip(*map(job.seeds, job.runs), strict=True)
        columns = {
            **_names(job),
            "run": np.add(job.runs, 1),
            "score": runner.scores(job, outcome),
            **{k: getattr(outcome, k) for k in ("diverged", "training", "evaluation", "n_steps")},
            "agent_seed": agent,
            "environment_seed": environment,
        }
        values = dict(zip(job.entrant.ranges, outcome.values[..., -1].T, strict=True))
        parts.append(pd.DataFrame(columns | values))
    return pd.concat(parts, ignore_index=True)


def curves_by_task(finished: Finished, runner: Runner) -> dict[str, Curves]:
    """The curve of a diverged run is held down to chance, as its score is."""
    found: dict[str, Curves] = {}
    for job, outcome in finished:
        curves = found.setdefault(
            job.arena.name, Curves(curve_points(job.arena.budget, job.n_points), {}, 0.0, "")
        )
        curves.scores[job.entrant.name] = runner.capped(
            job, outcome.diverged[:, None], outcome.curve
        )
    return found


def settings_table(finished: Finished) -> pd.DataFrame:
    """What each learner was run with, and how that came about."""
    rows = [{**_names(job), **row} for job, _ in finished for row in _settings(job)]
    return pd.DataFrame(rows)


def _settings(job: Job) -> Iterator[dict[str, Any]]:
    entrant, task, tuning = job.entrant, job.arena.task, job.design.tuning
    model = entrant.model(task, job.values or entrant.start(task))
    values: dict[str, Any] = {"policy": "greedy" if model.greedy else "softmax"}
    values |= {k: model.value(k) for k in model.parameters if k != "beta" or not model.greedy}
    for name, value in (values | model.learner.settings).items():
        source = "given" if name in entrant.given | entrant.settings else "default"
        span = entrant.ranges.get(name)
        varies = (model.owner(name) if name in model.parameters else name) in entrant.ranges
        yield {
            "name": name,
            "value": None if varies and job.values is None else value,
            "source": (job.design.method or "start") if span else source,
            "at_edge": bool(span and tuning and tuning.searches and span.is_at_edge(value)),
        }


def schedules_table(finished: Finished) -> pd.DataFrame | None:
    """The values that each population's winner inherited, in the round that ends at each step."""
    parts = []
    for job, outcome in finished:
        if _adapts(job):
            levels = [
                *([x] for x in _names(job).values()),
                np.add(job.runs, 1),
                list(job.entrant.ranges),
                curve_points(job.arena.budget, job.n_points),
            ]
            index = pd.MultiIndex.from_product(
                levels, names=[*_names(job), "run", "parameter", "step"]
            )
            parts.append(pd.DataFrame({"value": outcome.values.ravel()}, index).reset_index())
    return pd.concat(parts, ignore_index=True) if parts else None
