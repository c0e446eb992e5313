"""Tables of trials from one file or many."""

import glob
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing, require_known
from neurorl.data.columns import numbers_of
from neurorl.data.order import put_in_order
from neurorl.io.cells import fold, one_spelling, tidy
from neurorl.io.table import read_table

Files = str | Path | Iterable[str | Path]
LABELS = ("subject", "session")
CHOICES = ("choice", "choice2")
KNOWN = ("trial", "step", "state", *CHOICES, "state2", "reward", "forced", "cue", "cue2", "odor")


def read_trials(
    files: Files,
    columns: Mapping[str, str] | None = None,
    missed: Any = None,
    *,
    each_file: str | None = None,
) -> pd.DataFrame:
    """Read trials from CSV, xlsx, Parquet, MATLAB or NWB files.

    Parameters
    ----------
    files : Files
        A path, a pattern or a list.
    columns : dict, optional
        {our name: the file's}, such as {"choice": "Response"}.
    missed
        The label, or labels, that mark a missed trial's choice. It becomes empty.
    each_file : str, optional
        "subject" or "session", where the files' columns leave that open. The file's name then
        becomes the label.

    Returns
    -------
    DataFrame
        A row for each trial, indexed by file and line.

    Examples
    --------
    >>> pd.DataFrame({"Side": ["L", "R"], "reward": [1, 0]}).to_csv("m1.csv", index=False)
    >>> nrl.read_trials("m1.csv", {"choice": "Side"})["choice"].tolist()
    ['L', 'R']
    """
    trials = load_trials(find_files(files), columns, missed, each_file)
    if "trial" in trials.columns and "event" not in trials.columns:
        put_in_order(trials, "step" in trials.columns, carry_over=False)  # while lines are known
    return trials.reset_index(drop=True)


def find_files(files: Files) -> list[Path]:
    paths: list[Path] = []
    for name in [files] if isinstance(files, str | Path) else list(files):
        given = Path(str(name))
        matches = [] if given.exists() else sorted(glob.glob(str(given.expanduser())))
        paths += [Path(match) for match in matches] or [given]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"Name at least one file, and none twice; got: {listing(paths)}.")
    return paths


def load_trials(
    paths: list[Path],
    columns: Mapping[str, str] | None,
    missed: Any,
    each_file: str | None,
    also_known: Collection[str] = (),
) -> pd.DataFrame:
    """As `read_trials`, but still indexed by file and line."""
    tables = [read_table(path, columns, [*KNOWN, *also_known], LABELS) for path in paths]
    trials = _join(tables, paths, each_file)
    codes = [] if missed is None else np.ravel(np.array(missed, object)).tolist()
    completed = np.ones(len(trials), bool)
    for name in (name for name in CHOICES if name in trials.columns):
        if codes:
            trials[name] = tidy(trials[name].mask(_is_among(trials[name], codes)), False, False)
        completed &= trials[name].notna().to_numpy()
    if "reward" in trials.columns and not pd.api.types.is_numeric_dtype(trials["reward"]):
        trials["reward"] = numbers_of(trials["reward"].where(completed))
    return trials


def _is_among(values: pd.Series, codes: list[Any]) -> pd.Series:
    def meaning(label: Any) -> Any:
        number = pd.to_numeric(str(label), errors="coerce")
        return fold(label) if np.isnan(number) else number

    wanted = set(map(meaning, codes))
    return values.isin([label for label in values.dropna().unique() if meaning(label) in wanted])


def _join(tables: list[pd.DataFrame], paths: list[Path], each_file: str | None) -> pd.DataFrame:
    for name in (*LABELS, *KNOWN):
        lacking = [path for path, x in zip(paths, tables, strict=True) if name not in x.columns]
        if 0 < len(lacking) < len(paths):
            raise ValueError(
                f"{listing(lacking)}: There is no column {name!r}, as the others have."
            )
    if each_file is None and len(tables) > 1:
        each_file = _what_files_are(tables)
    if each_file is not None and require_known("each_file", each_file, LABELS) not in tables[0]:
        names = [path.name.removesuffix(".gz").rpartition(".")[0] or path.name for path in paths]
        names = names if len(set(names)) == len(names) else list(map(str, paths))
        tables = [x.assign(**{each_file: name}) for x, name in zip(tables, names, strict=True)]
    if len(tables) == 1:
        return tables[0]
    trials = pd.concat(tables)
    for name in trials.columns:  # a column of numbers in one file may be text in another
        trials[name] = tidy(trials[name], name in LABELS, False)
        if name in (*LABELS, *KNOWN):
            trials[name] = one_spelling(trials[name])
    return trials


def _what_files_are(tables: list[pd.DataFrame]) -> str:
    if "subject" in tables[0].columns:
        return "session"
    if "session" in tables[0].columns:
        sessions = [label for table in tables for label in table["session"].unique()]
        if len(set(sessions)) < len(sessions):
            return "subject"
    raise ValueError(
        "The files have no column 'subject', so each could be an animal or one animal's session. "
        "Say which with --each-file subject or session, or each_file= in read_trials."
    )
