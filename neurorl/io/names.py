"""Which of a file's columns plays which part."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from neurorl._checks import listing, source_of
from neurorl.io.understood import say, warn

Columns = Mapping[str, str | None]  # ours: the file's name, an expression, or None to ignore it
IGNORED = "{} (ignored)"

_ID = "(id|idx|index|n|no|nr|num|number|name|code|label)?"
# Matched in lower case, and without anything but letters and digits. Earlier patterns win.
USUAL = {
    "subject": [
        f"(subject|subj|sub|sbj|participant|ppt|patient|animal|mouse|rat|monkey){_ID}",
        "pid|sid|(worker|user|srcsubject|prolificp?)id",
    ],
    "session": [f"(session|sess|ses){_ID}", f"sessiondate|date|day{_ID}"],
    "time": ["times|timesec|timeseconds|timestamps?|systemtimestamp"],
    "algorithm": [f"(algorithm|algo|alg|agent|method){_ID}"],
    "task": [f"(task|env|environment|game){_ID}"],
    "run": [f"run{_ID}", "seed|randomseed|repeat|repetition|replicate"],
    "step": [
        "(global|total|env|time|timetotal)?(time)?steps?|frames?|xs",
        "iteration|epoch|episode",
    ],
    "score": ["(eval|test|final|mean|episode|episodic|total)*(scores?|returns?|rewards?)|value|ys"],
}
# A table cannot do without these, so they tell it from a summary or notes beside it.
_ESSENTIAL = ("choice", "reward", "time", "event", "signal", "score")
_WORD = re.compile(r"`([^`]+)`|(\w+)")
_FEWEST_TRIALS = 5  # on average in a session; a `date` that changes faster is a timestamp


def fold(name: object) -> str:
    """A name without its case and spacing, and without the `# ` of a header that is a comment."""
    return "_".join(str(name).removeprefix("# ").casefold().split())


def is_usual(header: object, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", str(header).casefold())))


class Wanted:
    """The columns that a reader looks for, by which it finds the table in a file.

    known: our names. labels: those of them that hold names, in which `007` and `7` stay apart.
    """

    def __init__(self, columns: Columns, known: Collection[str], labels: Collection[str]) -> None:
        self.columns, self.labels, self.ours = columns, labels, [*known, *labels]
        theirs = {ours: x for ours, x in columns.items() if x}
        words = [a or b for x in theirs.values() for a, b in _WORD.findall(x)]
        self.named = {*map(fold, [*theirs.values(), *words])}
        self._names = {*map(fold, self.ours)} | self.named
        self._labels = {fold(theirs.get(name, name)) for name in labels}
        self._essential = {fold(theirs.get(name, name)) for name in _ESSENTIAL} & self._names

    def knows(self, header: object) -> bool:
        return fold(header) in self._names or self._is_usual(header, self.ours)

    def is_label(self, header: object) -> bool:
        return fold(header) in self._labels or self._is_usual(header, self.labels)

    def is_essential(self, header: object) -> bool:
        return fold(header) in self._essential

    def _is_usual(self, header: object, roles: Collection[str]) -> bool:
        open_roles = [role for role in roles if role not in self.columns]
        return any(is_usual(header, x) for role in open_roles for x in USUAL.get(role, ()))


def with_usual_names(table: pd.DataFrame, roles: Collection[str], columns: Columns) -> pd.DataFrame:
    """Copy a column such as `participant` to the part that it plainly plays."""
    for role in roles:
        if role in table or role in columns:
            continue
        for pattern in USUAL[role]:
            names = [x for x in table if is_usual(x, pattern) and x not in columns]
            if role == "session" and pattern != USUAL[role][0]:
                names = [x for x in names if len(table) >= _FEWEST_TRIALS * table[x].nunique()]
            if names := [x for x in names if table[x].notna().any()]:
                _require_one_meaning(table[names], role)
                tell = warn if role in ("subject", "session", "task") else say
                tell(f"Column {names[0]!r} is taken as the {role}.")
                table = table.assign(**{role: table[names[0]]})
                break
    return table


def _require_one_meaning(candidates: pd.DataFrame, role: str) -> None:
    """`mouse_id` and `mouse_name` group the rows alike, so either does. Numbers must be equal."""
    if candidates.shape[1] == 1:
        return
    columns = [x for _, x in candidates.items()]
    if role not in ("time", "step", "score"):
        columns = [pd.Series(pd.factorize(x)[0]) for x in columns]
    if not all(x.equals(columns[0]) for x in columns):
        raise ValueError(
            f"{source_of(candidates)}The columns {listing(map(repr, candidates))} could each be "
            f"the {role}. Say which with --column {role}=THEIRS, or columns={{{role!r}: ...}}."
        )
