"""What a reader of an experiment's verdict must also know."""

from typing import Any

import pandas as pd

from neurorl.experiments.conduct import Findings
from neurorl.schema.messages import listing


def notes(found: Findings) -> list[str]:
    said, runs = list(found.cautions), found.runs
    if runs["diverged"].any():
        counts = runs.groupby(["algorithm", "task"], sort=False)["diverged"].agg(["sum", "size"])
        cases = [f"{n} of {m} of {a} on {t}" for (a, t), n, m in counts.itertuples() if n]
        said.append(
            f"Some runs diverged: {listing(cases)}. Each scores what it earned or what random "
            "choice earns, whichever is less."
        )
    edges = found.settings.query("at_edge")[["algorithm", "task", "name", "value"]]
    edges = edges.set_axis(["algorithm", "task", "parameter", "best"], axis=1)
    if found.regions is not None:
        edges = pd.concat([edges, found.regions.query("at_edge")[edges.columns]])
    if cases := [
        f"{name} = {x:.3g} for {algorithm} on {task}"
        for algorithm, task, name, x in edges.drop_duplicates(edges.columns[:3]).itertuples(False)
    ]:
        said.append(
            f"A best value is at the edge of its range: {listing(cases)}. Widen the range if you "
            "can; a learner that it holds back is not fairly compared."
        )
    if found.tuning is not None:
        said.append(
            "The verdict is about the settings that tuning found. Tuning again on other seeds may "
            "find others."
        )
    if found.adastop is not None:
        said.append(
            "The runs were added until AdaStop decided. The intervals and p-values in the tables "
            "assume a number fixed beforehand, so they only describe."
        )
    return said


def common_scale(baselines: pd.DataFrame) -> tuple[Any, str]:
    """How to normalise several tasks, and a sentence that says so."""
    rest = "Curves, mean returns and scores.csv are in each task's own reward."
    if (baselines["oracle"] > baselines["random"] + 1e-9 * baselines["random"].abs()).all():
        ends = {task: (low, high) for task, low, high, _ in baselines.itertuples(False)}
        return ends, f"Aggregates and tests put random choice at 0 and the oracle at 1. {rest}"
    return "range", f"Aggregates and tests put each task's worst run at 0 and its best at 1. {rest}"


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
