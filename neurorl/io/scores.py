"""Tables of scores from one file or many, and whose scores each holds."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from neurorl._checks import counted, listing, natural_order, source_of
from neurorl.io import files as disk
from neurorl.io import trainers
from neurorl.io.cells import one_spelling, tidy
from neurorl.io.delimited import find_header, opening_lines
from neurorl.io.expressions import selected
from neurorl.io.files import Files
from neurorl.io.names import Columns, Wanted, is_usual, with_usual_names
from neurorl.io.nested import parse_json
from neurorl.io.table import (
    BINARY,
    is_json,
    numbered,
    read_table,
    read_tables,
    text_table,
    tidy_table,
)
from neurorl.io.trainers import KEY, LABEL
from neurorl.io.understood import lead, say, warn

_LABELS = ("algorithm", "model", "task", "target", "run", "subject")
_KNOWN = (*_LABELS, "score", "step", "n", "r2")
# In a table with a column for each algorithm, these are none.
_NO_ALGORITHM = r"column1|unnamed0|id|index|no|nr|row|trial|fold|rep|x|notes?|remarks?|comments?|"
_METRIC = r"l|.*(loss|time|rate|length|mean|std|sd|sem)"
_OF_FITS = r"learner|readout|fold\d+"  # which `neurorl fit` writes, and the verdict reads
_FROM_NAMES = ("algorithm", "task", "run")
_TRAINERS_FILES = ("*evaluations.npz", "*monitor.csv", "*.tfevents.*")  # sought in this order
_GYM_TASK = re.compile(r"[A-Za-z][A-Za-z0-9]*-v\d+")
_RUN = re.compile(r"(?:^|(?<=.)[-_/ ]+|(?=seed|run))(?:(?:seed|run|s)[-_= ]?)?(\d+)$")
_TENSORBOARD = re.compile(r"run[-_](.+?)[-_,]tag[-_].*")
_PATTERN = (
    'Say what the names mean with --names "{algorithm}_{task}_{run}", or names= in read_scores.'
)


def read_scores(
    path: Files,
    columns: Columns | None = None,
    *,
    names: str | None = None,
    where: str | None = None,
) -> pd.DataFrame:
    """Read scores, as a table or as a trainer wrote them.

    Parameters
    ----------
    path : Files
        A path, a folder, a pattern or a list. Each file is a table in any format that `read_trials`
        takes, with a column `score` or a column for each algorithm; Stable-Baselines3's
        `monitor.csv` or `evaluations.npz`; TensorBoard's event file; an export of TensorBoard or
        W&B; or rliable's arrays as JSON or npz.
    columns : dict, optional
        `{ours: theirs}`, to rename columns. Theirs may be an expression, or None to ignore ours.
    names : str, optional
        What the end of each file's path, or each W&B run's name, says of its scores, such as
        "{task}/{algorithm}_{run}". By default it is the algorithm, and any last number the run.
    where : str, optional
        The rows to keep, such as "step <= 1e6".

    Returns
    -------
    DataFrame
        The table, for `compare`.

    Examples
    --------
    >>> pd.DataFrame({"algorithm": "a", "run": [1, 2], "score": 0.5}).to_csv("s.csv")
    >>> len(nrl.read_scores("s.csv"))
    2
    """
    paths, columns = find_scores(path), columns or {}
    wanted = Wanted(columns, _KNOWN, _LABELS)
    by_label: dict[str, list[pd.DataFrame]] = {}
    for file, label in zip(paths, _labels(paths), strict=True):
        for sheet, table in _read(file, wanted).items():
            by_label.setdefault(f"{label}/{sheet}" if sheet else label, []).append(table)
    shown = dict(zip(by_label, _without_shared_parts(list(by_label)), strict=True))
    tables = []
    for label, parts in by_label.items():
        table = trainers.from_monitors(parts) if trainers.is_monitor(parts[0]) else pd.concat(parts)
        table = _as_rows(table, wanted, is_alone=len(by_label) == 1)
        tables.append(_with_owners(table, label if names else shown[label], names))
    table = selected(_joined(tables), where, columns)
    _say_scores(table, wanted, len(paths))
    return table


def read_reference(path: str | Path) -> pd.DataFrame:
    """Each task's `low` and `high` reference scores, for normalising."""
    table = read_table(path, None, ("task", "target", "low", "high"), ("task", "target"))
    return table if "target" in table else with_usual_names(table, ["task"], {})


def find_scores(files: Files) -> list[Path]:
    """A folder gives a trainer's own files at any depth, or else all its tables."""
    endings = (".csv", ".tsv", ".json", ".jsonl", ".npz", ".npy", *BINARY)
    found: list[str | Path] = []
    for given in disk.as_list(files):
        folder = Path(given).expanduser()
        logs = (sorted(folder.rglob(x), key=natural_order) for x in _TRAINERS_FILES if given)
        found += [x for x in next(filter(None, logs), []) if not x.name.startswith(".")] or [given]
    return disk.find_files(found, endings, "**/*")


def _read(path: Path, wanted: Wanted) -> dict[str, pd.DataFrame]:
    columns = wanted.columns
    # In a dashboard's files, `score=` names a metric and not a column.
    but_score = Wanted({k: x for k, x in columns.items() if k != "score"}, _KNOWN, _LABELS)
    if (path := disk.require_file(path)).suffix.lower() in BINARY:
        return read_tables(path, wanted)
    with disk.naming(path):
        if path.suffix.lower() in (".npz", ".npy"):
            table = trainers.read_arrays(path)
        elif trainers.is_tensorboard(path):
            table, wanted = trainers.read_tensorboard(path, columns.get("score")), but_score
        elif is_json(text := disk.read_text(path), path):
            table = trainers.json_scores(parse_json(text), wanted)
        else:
            table = None
    if table is not None:
        return {"": tidy_table(numbered(table), path, wanted)}
    lines = opening_lines(text)
    if lines[0].lstrip('"').startswith("#{"):  # a monitor's header, whose words are no columns
        text = "#\n" + text[len(lines[0].rstrip("\n")) :].removeprefix("\r").removeprefix("\n")
        wanted = Wanted(columns, (*_KNOWN, *trainers.MONITORED), _LABELS)
    if any(x.endswith(f" - {columns.get('score')}") for x in find_header(lines, wanted)[2]):
        wanted = but_score
    return {"": text_table(text, path, wanted)}


def _as_rows(table: pd.DataFrame, wanted: Wanted, is_alone: bool) -> pd.DataFrame:
    """With our names, and a row for each score."""
    columns = wanted.columns
    if trainers.is_wandb(table):
        return trainers.from_wandb(table, columns.get("score"))
    if KEY in table and "score" in table and not {"algorithm", "task"} & set(table):
        if is_alone:
            raise ValueError(
                f"{source_of(table)}The names {listing(table[KEY].unique(), 4)} could be "
                f"algorithms or tasks. Say --column algorithm={KEY}; or, if they are tasks, give a "
                "JSON file for each algorithm."
            )
        say("The names in each file are taken as tasks.")
        table = table.rename(columns={KEY: "task"})
    is_models = "model" in table and "algorithm" not in table
    is_wide = is_alone and not {"algorithm", "model", "score"} & set(table)
    roles = ["subject"] if (is_models or is_wide) and "run" not in table else []
    table = with_usual_names(table, roles, columns)
    if "subject" not in table:
        roles = ["run", "step"] if "target" in table else ["run", "step", "task"]
        table = with_usual_names(table, roles if is_models else [*roles, "algorithm"], columns)
    table = with_usual_names(table, ["score"], columns)
    if "score" in table:
        return table
    others = [x for x in table if not wanted.knows(x) and not is_usual(x, _NO_ALGORITHM)]
    are_numbers = all(_holds_numbers(table[x]) and not is_usual(x, _METRIC) for x in others)
    if is_alone and len(others) > 1 and are_numbers and not {"algorithm", "model"} & set(table):
        return trainers.from_wide(table, others)
    raise ValueError(
        f"{source_of(table)}There is no column 'score'; the columns are {listing(table, 30)}. Say "
        "which it is with --column score=THEIRS, or columns={'score': ...} in read_scores. A "
        "table with a column for each algorithm may hold only numbers, beside task, run and step."
    )


def _holds_numbers(cells: pd.Series) -> bool:
    """Mostly, so that the error for a stray word can name its line."""
    return 2 * pd.to_numeric(cells, errors="coerce").count() >= cells.count()


def _labels(paths: list[Path]) -> list[str]:
    """Each path without its ending. A run's workers, `0.monitor.csv` and so on, share one."""
    labels = []
    for path in map(Path, map(os.path.abspath, paths)):
        name = re.sub(r"^(\d+\.)?monitor$|\.monitor$|^evaluations$", "", disk.stem(path))
        name = match[1] if (match := _TENSORBOARD.fullmatch(name)) else name
        labels.append((path.parent / ("" if trainers.is_tensorboard(path) else name)).as_posix())
    for path, label in zip(paths, labels, strict=True):
        if labels.count(label) == 1:
            continue
        if trainers.is_tensorboard(path):
            say("TensorBoard's files in one folder are taken as the parts of one run.")
        elif "monitor" in path.name:
            say("Numbered monitor files in one folder are taken as the workers of one run.")
        else:
            raise ValueError(f"Several files are of {label}. Give one file for each run.")
    return labels


def _without_shared_parts(labels: list[str]) -> list[str]:
    """Drop the folders at the start, and the names at the end, that every label has."""
    parts = [label.split("/") for label in labels]
    for end in (0, -1):
        while min(map(len, parts)) > 1 and len({x[end] for x in parts}) == 1:
            if end == 0 and len(parts[0]) == 2 and _RUN.fullmatch(parts[0][1]):
                break  # the runs of one algorithm
            parts = [x[1:] if end == 0 else x[:-1] for x in parts]
            if end == -1 and all(_RUN.fullmatch(x[-1]) for x in parts):
                break
    return ["/".join(x) for x in parts]


def _with_owners(table: pd.DataFrame, label: str, pattern: str | None) -> pd.DataFrame:
    """Take from a name what the columns do not say: the algorithm, the task and the run."""
    if LABEL in table:
        runs = table.groupby(LABEL, sort=False)
        return pd.concat(_with_owners(x.drop(columns=LABEL), str(k), pattern) for k, x in runs)
    has = {
        "algorithm": {"algorithm", "model"},
        "task": {"task", "target"},
        "run": {"run", "subject"},
    }
    lacking = [role for role in _FROM_NAMES if not has[role] & set(table)]
    if pattern:
        owners = _by_pattern(label, pattern)
    elif "algorithm" in lacking or ("run" in lacking and "step" in table):
        owners = _by_custom(label, lacking)
    else:
        owners = {}
    owners = {role: name for role, name in owners.items() if role in lacking}
    if "run" in owners and list(table) == ["score"] and len(table) > 1:
        warn(
            "Each file is taken as a run, and its rows as steps. If they are runs, say --names "
            '"{algorithm}".'
        )
        table = table.assign(step=range(len(table)))
    table = table.assign(**owners)
    if "run" not in lacking or "run" in owners or not owners:
        return table
    if "step" in table:
        return table.assign(run=0)
    warn("Each row is taken as a run. If the rows are steps of one, say --column step=THEIRS.")
    return trainers.with_a_run_a_row(table)


def _by_pattern(label: str, pattern: str) -> dict[str, str]:
    pieces = re.split(r"\{(\w*)\}", re.sub(r"\.(csv|tsv|json|npz|npy)$", "", pattern))
    roles = [role for role in pieces[1::2] if role]
    if not roles or len(set(roles) & set(_FROM_NAMES)) < len(roles):
        raise ValueError(
            "A pattern of names holds {algorithm}, {task} or {run}, each at most once, and {} for "
            f"anything else; got {pattern!r}."
        )
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [f"(?P<{role}>[^/]+)" if role else "[^/]+" for role in pieces[1::2]]
    if not (match := re.search(f"(?:^|/){''.join(pieces)}$", label)):
        raise ValueError(f"The name {label!r} does not end like {pattern!r}.")
    return match.groupdict()


def _by_custom(label: str, lacking: Collection[str]) -> dict[str, str]:
    """As in `ppo/CartPole-v1_3`: any Gymnasium task, and a last number for the run."""
    owners, rest = {}, re.sub(r"(?<=\d)__\d{10}$", "", label)  # a time may follow the seed
    if task := _GYM_TASK.search(rest):
        owners["task"], rest = task[0], rest.replace(task[0], "", 1)
    if "run" in lacking and (run := _RUN.search(rest)):
        owners["run"], rest = run[1], rest[: run.start()]
    owners["algorithm"] = rest.strip("-_/ .") or label
    if "/" in owners["algorithm"] and "algorithm" in lacking:
        raise ValueError(f"Cannot tell the algorithm from the name {label!r}. {_PATTERN}")
    return owners


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    for name in (*_LABELS, "step"):
        if 0 < len(lacking := [x for x in tables if name not in x]) < len(tables):
            raise ValueError(
                f"{source_of(lacking[0])}There is no {name}, as the other files have. {_PATTERN}"
            )
    if len(tables) > 1 and not {"task", "target"} & set(tables[0]) and "algorithm" in tables[0]:
        algorithms = [set(x["algorithm"]) for x in tables]
        if len(set.intersection(*algorithms)) > 1:
            warn(
                "Each file has several algorithms and no task, so the files are pooled. If each is "
                'a task, say --names "{task}".'
            )
    table = pd.concat(tables)
    labels = {x: one_spelling(tidy(table[x], is_label=True)) for x in _LABELS if x in table}
    return table.assign(**labels)


def _say_scores(table: pd.DataFrame, wanted: Wanted, n_files: int) -> None:
    keys = [name for name in _LABELS if name in table]
    lead(f"Read {counted(len(table), 'score')}, in {counted(n_files, 'file')}.")
    for name in keys:
        lead(f"{counted(table[name].nunique(), name)}: {listing(table[name].unique(), 6)}.")
    if named := [f"{ours} = {theirs}" for ours, theirs in wanted.columns.items() if theirs]:
        say(f"Columns: {listing(named)}.")
    if unused := [x for x in table if not wanted.knows(x) and not is_usual(x, _OF_FITS)]:
        say(f"Columns not used: {listing(unused, 12)}.")
