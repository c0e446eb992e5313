"""Tables of trials from one file or many."""

import re
from collections.abc import Collection
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import counted, listing, require_known, rows_of, source_of
from neurorl.data.columns import numbers_of
from neurorl.data.grouping import codes_by, grouping_columns, unsorted_counters
from neurorl.data.labels import codes_of, sorted_labels
from neurorl.data.order import changes, put_in_order, shuffled_rows
from neurorl.io import files as disk
from neurorl.io.cells import one_spelling, tidy, whole_again
from neurorl.io.expressions import selected
from neurorl.io.files import Files
from neurorl.io.names import IGNORED, Columns, Wanted, fold, with_usual_names
from neurorl.io.table import ENDINGS, read_tables
from neurorl.io.understood import lead, say, warn

LABELS = ("subject", "session")
CHOICES = ("choice", "choice2")
KNOWN = ("trial", "step", "state", *CHOICES, "state2", "reward", "forced", "cue", "cue2", "odor")
_UNITS = ("unit", "neuron", "cell", "fibre", "fiber", "region", "site")
_OURS = ("best", "event", *_UNITS)  # group the rows for reasons of their own
_SHEET_NAMES = {
    "subject": r"(subject|subj|sub|participant|animal|mouse|rat|monkey).*|[mr][\W_]?\d+",
    "session": r"(session|sess|ses|day).*|\d{4}-\d\d-\d\d",
}
_SAY_WHICH = "Say which with --each-file subject or session, or each_file= in read_trials."


class _Part(NamedTuple):
    """A file, or one of its sheets or structs."""

    path: Path
    sheet: str
    table: pd.DataFrame


def read_trials(
    files: Files,
    columns: Columns | None = None,
    missed: Any = None,
    *,
    each_file: str | None = None,
    where: str | None = None,
) -> pd.DataFrame:
    """Read trials from CSV, xlsx, Parquet, JSON, MATLAB, NWB, pyControl or MED-PC files.

    Parameters
    ----------
    files : Files
        A path, a folder, a pattern or a list.
    columns : dict, optional
        {our name: the file's}, such as {"choice": "Response"}. An expression such as
        {"reward": "gain + loss"} computes a column, and {"trial": None} ignores one.
    missed
        The label, or labels, that mark a missed trial's choice. It becomes empty.
    each_file : str, optional
        "subject" or "session", where the columns leave that open. The name of each file, or of each
        sheet, then becomes the label.
    where : str, optional
        The rows to keep, such as "phase != 'practice'".

    Returns
    -------
    DataFrame
        A row for each trial.

    Examples
    --------
    >>> pd.DataFrame({"Side": ["L", "R"], "reward": [1, 0]}).to_csv("m1.csv", index=False)
    >>> nrl.read_trials("m1.csv", {"choice": "Side"})["choice"].tolist()
    ['L', 'R']
    >>> nrl.read_trials("m1.csv", {"reward": "2 * reward"}, where="Side == 'L'")["reward"].tolist()
    [2]
    """
    trials = load_trials(find_files(files), columns, missed, each_file, where=where)
    if "trial" in trials.columns and "event" not in trials.columns:
        _require_order(trials)  # while lines are known
    return trials.reset_index(drop=True)


def _require_order(trials: pd.DataFrame) -> None:
    try:
        put_in_order(trials, "step" in trials.columns, carry_over=False)
    except ValueError:
        if trials.duplicated().any():
            raise
        # A trial may have a row for each neuron, if they agree on what the animal did.
        once = trials.drop_duplicates([x for x in (*LABELS, *KNOWN) if x in trials])
        put_in_order(once, "step" in trials.columns, carry_over=False)


def find_files(files: Files) -> list[Path]:
    return disk.find_files(files, ENDINGS)


def load_trials(
    paths: list[Path],
    columns: Columns | None,
    missed: Any,
    each_file: str | None,
    also_known: Collection[str] = (),
    where: str | None = None,
) -> pd.DataFrame:
    """As `read_trials`, but still indexed by file and line."""
    columns = columns or {}
    wanted = Wanted(columns, [*KNOWN, *also_known], LABELS)
    parts = [
        _Part(path, sheet, with_usual_names(table, LABELS, columns))
        for path in paths
        for sheet, table in read_tables(path, wanted).items()
    ]
    trials = selected(_join(parts, each_file, wanted), where, columns)
    if where:  # the rows that went may have held the only text in a column of numbers
        trials = _tidy_again(trials)
    trials = _with_missed(trials, missed)
    if "choice2" in trials.columns:
        trials = _with_second_stage(trials)
    trials = _in_order(trials, is_named=bool(columns.get("trial")))
    _name_unused(trials, wanted, has_subjects="subject" in parts[0].table)
    _say_trials(trials, wanted, len(paths))
    return trials


def sizes_of(trials: pd.DataFrame) -> str:
    """As in "2 subjects, 6 sessions and 480 trials"."""
    session = codes_by(trials, LABELS)
    heads = trials[changes(session)]
    sizes = {"subject": heads["subject"].nunique() if "subject" in trials else 1}
    sizes["session"] = len(pd.unique(codes_by(heads, LABELS)))
    rows = "event" if "event" in trials and "trial" not in trials else "trial"
    sizes[rows] = int(trials["event"].count()) if rows == "event" else len(trials)
    if sizes[rows] < len(trials):  # a whole trace has them between its events
        sizes["sample"] = len(trials) - sizes[rows]
    if "trial" in trials:  # which may have a row for each step, or for each neuron
        sizes[rows] = len(pd.unique(session * len(trials) + pd.factorize(trials["trial"])[0]))
    return listing(counted(size, noun) for noun, size in sizes.items())


def _say_trials(trials: pd.DataFrame, wanted: Wanted, n_files: int) -> None:
    lead(f"Read {sizes_of(trials)}, in {counted(n_files, 'file')}.")
    used = [name for name in trials if name in wanted.ours or name in wanted.columns]
    roles = [f"{x} = {wanted.columns[x]}" if wanted.columns.get(x) else x for x in used]
    lead(f"Columns used: {listing(roles, 20) or 'none'}.")
    copied = [x for x in trials if x not in used and wanted.knows(x)]
    if unused := [name for name in trials if name not in used and name not in copied]:
        say(f"Columns not used: {listing(unused, 12)}.")
    if (empty := trials.filter(CHOICES).isna().any(axis=1)).any():
        say(f"Without a choice: {counted(int(empty.sum()), 'row')}.")


def _with_missed(trials: pd.DataFrame, missed: Any) -> pd.DataFrame:
    """Empty the choices of missed trials, whose reward may then be any text."""
    codes = [] if missed is None else np.ravel(np.array(missed, object)).tolist()
    choices = [name for name in CHOICES if name in trials.columns]
    if codes:
        marks = {name: _is_among(trials[name], codes) for name in choices}
        if "state2" in trials and "choice2" in trials:
            unreached = _is_among(trials["state2"], codes)
            if trials["state2"][~unreached].nunique() >= 2:  # else the code is one of its states
                marks |= {"state2": unreached, "choice2": marks["choice2"] | unreached}
        emptied = {name: tidy(trials[name].mask(x)) for name, x in marks.items()}
        trials = trials.assign(**emptied)
    if "reward" in trials.columns and not pd.api.types.is_numeric_dtype(trials["reward"]):
        completed = trials[choices].notna().all(axis=1).to_numpy()
        rewards = trials["reward"].where(completed)
        if 1 < len(words := rewards.dropna().unique()) < 5 and all(map(_is_word, words)):
            raise ValueError(
                f"{source_of(trials)}Column 'reward' holds the words {listing(map(repr, words))}. "
                "Say which one pays, as in --column \"reward=THEIRS == 'WORD'\"."
            )
        trials = trials.assign(reward=numbers_of(rewards))
    return trials


def _is_word(cell: Any) -> bool:
    return fold(cell).replace("_", "").isalpha() and fold(cell) not in ("true", "false")


def _is_among(values: pd.Series, codes: list[Any]) -> pd.Series:
    def meaning(label: Any) -> Any:
        number = pd.to_numeric(str(label), errors="coerce")
        return fold(label) if np.isnan(number) else number

    wanted = set(map(meaning, codes))
    return values.isin([label for label in values.dropna().unique() if meaning(label) in wanted])


def _with_second_stage(trials: pd.DataFrame) -> pd.DataFrame:
    """Two-step tables often give the second stage's four options a code each."""
    labels = sorted_labels(second := trials["choice2"])
    if len(labels) not in (3, 4):
        return trials
    made = second.notna()
    if "state2" in trials and trials["state2"][made].nunique() == 2:
        pairs = [
            sorted_labels(x) for _, x in second[made].groupby(trials["state2"][made].to_numpy())
        ]
        if sum(map(len, pairs)) > len(labels) or max(map(len, pairs)) > 2:
            return trials  # an option in both states: the third label is something else
        state2 = trials["state2"]
    elif "state2" not in trials or second[made].equals(trials["state2"][made].astype(second.dtype)):
        codes = next((x for x in ([1, 2, 3, 4], [0, 1, 2, 3]) if set(labels) <= set(x)), None)
        if codes is None:
            return trials
        pairs = [codes[:2], codes[2:]]
        state2 = whole_again(second.isin(codes[2:]).astype(int).where(made))
    else:
        return trials
    warn(f"Column 'choice2' is taken to hold one state's {pairs[0]} and the other's {pairs[1]}.")
    option = np.maximum(codes_of(second, pairs[0]), codes_of(second, pairs[1]))
    return trials.assign(
        state2=state2, choice2=whole_again(second.mask(made, option).astype(float))
    )


def _in_order(trials: pd.DataFrame, is_named: bool) -> pd.DataFrame:
    """Ask before `trial` shuffles a session, since it may number the conditions instead."""
    if "trial" not in trials or "event" in trials or "step" in trials:
        return trials
    session, number = codes_by(trials, LABELS), numbers_of(trials["trial"])
    if not (shuffled := shuffled_rows(session, number)).any():
        change = pd.Series(number).groupby(session).diff()
        if not is_named and (change.dropna() < 0).groupby(session[change.notna()]).all().any():
            warn(
                "Column 'trial' counts down, so the last row is taken as the first trial. If the "
                "rows are in the order in which they were run, say --column trial=."
            )
        return trials
    if not is_named:
        raise ValueError(
            f"Column 'trial' is not in the order of the rows: it falls in "
            f"{rows_of(trials, shuffled)}. If the rows are in the order in which they were run, "
            "ignore it with --column trial= (columns={'trial': None}). To sort them by it, say "
            "--column trial=trial (columns={'trial': 'trial'})."
        )
    say("The rows of each session are sorted by trial.")
    return trials.iloc[np.lexsort([number, session])]


def _name_unused(trials: pd.DataFrame, wanted: Wanted, has_subjects: bool) -> None:
    unused = _unused(trials, wanted)
    session = codes_by(trials, LABELS)
    for name in (splitting := grouping_columns(unused, session)):
        parts = "--column session={0}" if has_subjects else "--column subject={0} or session={0}"
        warn(
            f"Column {name!r} groups the rows of a session, but is not used, so learning runs on "
            f"through it. If it should restart, say {parts.format(quote(name))}."
        )
    if not has_subjects and (spanning := _spanning(unused.drop(columns=splitting), session)):
        warn(
            f"Column {spanning[0]!r} groups the sessions, but is not used. If it names the "
            f"animals, say --column subject={quote(spanning[0])}."
        )
    if "trial" in trials:
        return
    for name in unsorted_counters(unused, session):
        warn(
            f"Column {name!r} falls within a session, but is not used: the rows' order counts. To "
            f"sort by it, say --column trial={quote(name)}."
        )


def _unused(trials: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
    ours = {*wanted.ours, *wanted.columns, *map(IGNORED.format, wanted.columns), *_OURS}
    return trials[[x for x in trials if x not in ours and fold(x) not in wanted.named]]


def _spanning(table: pd.DataFrame, part: np.ndarray) -> list[str]:
    """The columns with one label in each part, which some parts share and others do not."""
    candidates = table.iloc[:, [x.dtype.kind != "f" for _, x in table.items()]]
    is_constant = candidates.groupby(part).nunique(dropna=False).max() == 1
    n_parts = len(pd.unique(part))
    return [x for x in candidates if is_constant[x] and 1 < table[x].nunique() < n_parts]


def _join(parts: list[_Part], each_file: str | None, wanted: Wanted) -> pd.DataFrame:
    tables = _with_same_columns(parts)
    if each_file is None and len(tables) > 1:
        each_file = _what_parts_are(tables, parts, wanted)
    if each_file is not None and require_known("each_file", each_file, LABELS) not in tables[0]:
        names = _names(parts)
        say(f"Each file or sheet is a {each_file}: {listing(names, 4)}.")
        tables = [x.assign(**{each_file: name}) for x, name in zip(tables, names, strict=True)]
    return tables[0] if len(tables) == 1 else _tidy_again(pd.concat(tables))


def _tidy_again(trials: pd.DataFrame) -> pd.DataFrame:
    """A column of numbers in some rows may be text in others."""
    tidied = {name: tidy(x, is_label=name in LABELS) for name, x in trials.items()}
    tidied |= {name: one_spelling(tidied[name]) for name in (*LABELS, *KNOWN) if name in tidied}
    return pd.DataFrame(tidied, copy=False)


def _with_same_columns(parts: list[_Part]) -> list[pd.DataFrame]:
    """Where only some have `trial` or `forced`, the others get what its absence means."""
    tables = [part.table for part in parts]
    for name in (*LABELS, *KNOWN):
        lacking = [x.index[0][0] for x in tables if name not in x.columns]
        if not 0 < len(lacking) < len(tables):
            continue
        if name not in ("trial", "forced"):
            raise ValueError(
                f"{listing(lacking)}: There is no column {name!r}, as the others have."
            )
        say(f"There is no column {name!r} in {listing(lacking, 4)}.")
        for k, table in enumerate(tables):
            if name not in table:
                absent = np.arange(1, len(table) + 1) if name == "trial" else 0
                tables[k] = table.assign(**{name: absent})
    return tables


def _names(parts: list[_Part]) -> list[str]:
    """The shortest of these that tells the parts apart: sheets, files' names, whole paths."""
    stems, sheets = [disk.stem(x.path) for x in parts], [x.sheet for x in parts]
    both = [f"{stem} {sheet}".strip() for stem, sheet in zip(stems, sheets, strict=True)]
    for names in (stems, sheets, both):
        if len(set(names)) == len(names) and all(names):
            return names
    return [x.table.index[0][0] for x in parts]


def _what_parts_are(tables: list[pd.DataFrame], parts: list[_Part], wanted: Wanted) -> str:
    path, sheets = parts[0].path, [part.sheet for part in parts]
    in_one_file = all(part.path == path for part in parts)
    named = [
        role
        for role, pattern in _SHEET_NAMES.items()
        if in_one_file and all(re.fullmatch(pattern, x, re.IGNORECASE) for x in sheets)
    ]
    if "subject" in tables[0]:
        if in_one_file and "session" in tables[0] and _repeats(tables, *LABELS):
            raise ValueError(
                f"{path}: {listing(sheets)} have the same sessions, so one may be a copy. "
                "Keep each session in one sheet or struct."
            )
        if in_one_file and not (named or "session" in tables[0]) and _repeats(tables, "subject"):
            raise ValueError(
                f"{path}: {listing(sheets)} have the same subjects, so they could be "
                "sessions or copies. If they are sessions, say --each-file session, or each_file= "
                "in read_trials."
            )
        return "session"
    if named:
        return named[0]
    part = np.arange(len(tables)).repeat([len(x) for x in tables])
    if spanning := _spanning(_unused(pd.concat(tables), wanted), part):
        raise ValueError(
            f"The files have no column 'subject', but some share their "
            f"{listing(map(repr, spanning))}. If that names the animals, say --column "
            f"subject={quote(spanning[0])}. If not, each file is an animal or a session. "
            + _SAY_WHICH
        )
    if "session" in tables[0] and _repeats(tables, "session"):
        return "subject"
    raise ValueError(
        f"The files or sheets have no column 'subject', so each could be an animal or one animal's "
        f"session. {_SAY_WHICH}"
    )


def _repeats(tables: list[pd.DataFrame], *names: str) -> bool:
    """Whether several tables have the same labels in these columns."""
    return bool(pd.concat(x[list(names)].drop_duplicates() for x in tables).duplicated().any())
