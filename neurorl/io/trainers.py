"""Scores as trainers and dashboards write them, turned into rows of `step` and `score`.

A table's `label`, or else its file's path, says whose scores they are.
"""

import math
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import import_extra, listing, source_of
from neurorl.data.columns import numbers_of
from neurorl.evaluation.table import from_arrays
from neurorl.io.files import BYTES_PER_CELL, parsing, require_memory
from neurorl.io.names import USUAL, Wanted, is_usual
from neurorl.io.nested import json_table, unnested
from neurorl.io.understood import say, warn

LABEL, KEY = "label (of the run)", "key"
MONITORED = ["r", "l", "t"]  # an episode's return, length and time
_NUMPY = "a NumPy file of plain arrays"
_FRAME = 16  # bytes around each of TensorBoard's records: its length, and two checksums
_WANDB = re.compile(r"(.+) - (.+?)(__MIN|__MAX)?")


def read_arrays(path: Path) -> pd.DataFrame:
    """Stable-Baselines3's `evaluations.npz`; or rliable's runs x tasks, alone or by algorithm."""
    is_archive = path.suffix.lower() == ".npz"
    with parsing(_NUMPY):
        n_scores = _n_archived(path) if is_archive else np.load(path, mmap_mode="r").size
    require_memory(5 * BYTES_PER_CELL * n_scores, n_scores)  # each becomes a row of five cells
    with parsing(_NUMPY), open(path, "rb") as file:
        content = np.load(file)
        arrays = dict(content) if is_archive else {"": content}
        if {"timesteps", "results"} <= set(arrays):
            say("A score is the mean return of one evaluation's episodes.")
            means = arrays["results"].reshape(len(arrays["timesteps"]), -1).mean(axis=1)
            return pd.DataFrame({"step": arrays["timesteps"], "score": means})
        if not is_archive and content.ndim == 1:  # the file's name says whether runs or steps
            return pd.DataFrame({"score": content.astype(float)})
    say("The arrays' axes are taken as runs, tasks and steps.")
    return from_arrays(arrays).drop(columns=[] if is_archive else "algorithm")


def _n_archived(path: Path) -> int:
    """The numbers in an npz file, from its arrays' headers."""
    total = 0
    with zipfile.ZipFile(path) as archive:
        for file in map(archive.open, archive.namelist()):
            np.lib.format.read_magic(file)
            total += math.prod(np.lib.format.read_array_header_1_0(file)[0])
    return total


def is_tensorboard(path: Path) -> bool:
    return ".tfevents." in path.name


def read_tensorboard(path: Path, tag: str | None) -> pd.DataFrame:
    """`step` and `score`, from one of the scalars in an event file."""
    scalars = _scalars(path)
    tags = sorted(scalars["tag"].unique())
    usual = [x for x in tags if len(tags) == 1 or is_usual(x, USUAL["score"][0])]
    if tag not in tags and (tag or len(usual) != 1):
        raise ValueError(
            "Say which scalar is the score with --column score=TAG. It has "
            f"{listing(tags, 30) or 'none'}."
        )
    say(f"The score is {tag or usual[0]}.")
    curve = scalars.loc[scalars["tag"] == (tag or usual[0]), ["step", "score"]]
    is_new_step = curve["step"].diff() != 0
    if not is_new_step.all():  # episodes of several environments end at once
        say("Scores that were logged at one step are averaged.")
    by_step = curve.fillna(np.inf).groupby(is_new_step.cumsum())  # a mean would pass over NaN
    return by_step.agg({"step": "first", "score": "mean"})


def _scalars(path: Path) -> pd.DataFrame:
    loader = import_extra("tensorboard.backend.event_processing.event_file_loader", "tensorboard")
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_ndarray

    require_memory(n_unread := path.stat().st_size)
    rows = []
    with parsing("a TensorBoard event file"):
        for record in loader.RawEventFileLoader(str(path.absolute())).Load():
            n_unread -= len(record) + _FRAME
            for x in (event := Event.FromString(record)).summary.value:
                if x.HasField("simple_value"):
                    rows.append((x.tag, event.step, x.simple_value))
                elif x.HasField("tensor"):
                    value = make_ndarray(x.tensor)
                    if value.shape == () and value.dtype.kind == "f":
                        rows.append((x.tag, event.step, float(value)))
    if n_unread:  # the library stops at a damaged record without a word
        warn(f"{path} is cut short or damaged, so its last {n_unread:,} bytes are left out.")
    return pd.DataFrame(rows, columns=["tag", "step", "score"])


def json_scores(content: Any, wanted: Wanted) -> pd.DataFrame:
    """Records, TensorBoard's triples, or lists of scores by name. Doubtful names go in `key`."""
    if isinstance(content, list) and content and all(isinstance(x, list) for x in content):
        is_timed = all(
            len(x) == 3 and isinstance(x[0], float | int) and x[0] > 1e9 for x in content
        )
        if is_timed:  # it starts with the wall time
            return unnested(pd.DataFrame(content, columns=["Wall time", "step", "score"]), wanted)
        return from_arrays({"": content}).drop(columns="algorithm")
    if (
        not isinstance(content, dict)
        or not content
        or "columns" in content
        or any(map(wanted.knows, content))
    ):
        return json_table(content, wanted)
    if all(isinstance(x, dict) and x for x in content.values()):
        say("The outer names are taken as algorithms, and the inner ones as tasks.")
        return pd.concat(
            _by_key(tasks).rename(columns={KEY: "task"}).assign(algorithm=name)
            for name, tasks in content.items()
        )
    if all(isinstance(x, list) and x and isinstance(x[0], list) for x in content.values()):
        say("The names are taken as algorithms, and the lists' axes as runs, tasks and steps.")
        return from_arrays(content)
    return _by_key(content)


def _by_key(runs: Mapping[str, Any]) -> pd.DataFrame:
    """A second axis is steps."""
    arrays: dict[Any, Any] = {name: x if isinstance(x, list) else [x] for name, x in runs.items()}
    if "step" in (table := from_arrays(arrays)):
        raise ValueError("A task's scores must be a list of runs, or runs x steps.")
    return table.rename(columns={"algorithm": KEY, "task": "step"})


def is_monitor(table: pd.DataFrame) -> bool:
    return set(MONITORED) <= set(table.columns) and "score" not in table


def from_monitors(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stable-Baselines3's episodes, from the files of one run's workers, in order of time."""
    say("A score is one training episode's return. For a run's average, say --curve-score mean.")
    episodes = pd.concat(tables)
    episodes = episodes.iloc[np.argsort(numbers_of(episodes["t"]), kind="stable")]
    steps = np.cumsum(numbers_of(episodes["l"]))
    return episodes.assign(step=steps, score=episodes["r"]).drop(columns=MONITORED)


def is_wandb(table: pd.DataFrame) -> bool:
    n_lines = sum(bool(_WANDB.fullmatch(name)) for name in table)
    has_ours = {"score", "algorithm", "model"} & set(table)
    return not has_ours and 2 * n_lines >= table.shape[1]


def from_wandb(table: pd.DataFrame, metric: str | None) -> pd.DataFrame:
    """A chart's export: its x axis, and `RUN - METRIC` with `__MIN` and `__MAX` for each line."""
    lines = [match for name in table if (match := _WANDB.fullmatch(name)) and not match[3]]
    metrics = dict.fromkeys(x[2] for x in lines if x[2] != "_step")
    if metric not in metrics and (metric or len(metrics) != 1):
        raise ValueError(
            f"{source_of(table)}Say which metric is the score with --column score=METRIC. It has "
            f"{listing(metrics)}."
        )
    metric, parts = metric or next(iter(metrics)), []
    steps = table["step"] if "step" in table else table.iloc[:, 0]
    for name, label in ((x[0], x[1]) for x in lines if x[2] == metric):
        low, high = (table.get(name + end, table[name]) for end in ("__MIN", "__MAX"))
        if re.match(r"[\w.]+: ", label) and not low.equals(high):
            raise ValueError(
                f"{source_of(table)}Column {name!r} is the mean of a group of runs. Turn grouping "
                "off, and export the chart again."
            )
        part = pd.DataFrame({"step": steps, "score": table[name], LABEL: label})
        parts.append(part[table[name].notna()])
        if parts[-1].empty:
            warn(f"Column {name!r} is empty, so that run is left out.")
    if not any(map(len, parts)):
        raise ValueError(f"{source_of(table)}Every column of {metric} is empty. Export it again.")
    say(f"The score is {metric}, with a column for each run.")
    return pd.concat(parts)


def from_wide(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A column for each algorithm. Empty cells at the foot of one mean that it has fewer runs."""
    kind = "model" if "subject" in table else "algorithm"
    say(f"There is no column 'score', so each of these is one {kind}: {listing(names)}.")
    keys = table.drop(columns=names)
    if not {"run", "subject", "step"} & set(keys):
        keys = with_a_run_a_row(keys)
    parts = []
    for name in names:
        n_rows = len(table)
        if "step" not in table:
            n_rows = len(np.trim_zeros(table[name].notna().to_numpy(), "b"))
        if n_rows < len(table):
            warn(f"Column {name!r} ends {len(table) - n_rows:,} rows early, so it has fewer runs.")
        parts.append(keys.assign(**{kind: name}, score=table[name])[:n_rows])
    return pd.concat(parts)


def with_a_run_a_row(table: pd.DataFrame) -> pd.DataFrame:
    task = table["task"].to_numpy() if "task" in table else np.zeros(len(table))
    return table.assign(run=table.groupby(task).cumcount())
