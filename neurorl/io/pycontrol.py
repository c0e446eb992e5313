"""pyControl's logs: `.tsv` from version 2, and `.txt` before it."""

import csv
import io
import json
import re
from typing import Any

import pandas as pd

from neurorl.io.files import parsing
from neurorl.io.understood import say, warn

VARIABLES = "variables"  # the kind of event at which the task printed its variables
_HEADER = re.compile(r'\s*"?time"?([\t,;])"?type"?\1"?subtype"?\1"?content\b', re.IGNORECASE)
_OLD_CODES = re.compile(r"^S \{.*\}\s+E \{", re.MULTILINE)
_COLUMNS = ["time", "type", "subtype", "content"]


def is_pycontrol(text: str) -> bool:
    return bool(_HEADER.match(text) or _OLD_CODES.search(text[:20_000]))


def read_pycontrol_events(text: str) -> pd.DataFrame:
    """`time` (s) and `event` of each state entered and each event, indexed by line.

    A call of `print_variables` is an event too, with a column for each variable.
    """
    with parsing("a pyControl log"):
        rows = _rows(text) if _HEADER.match(text) else _old_rows(text)
        log = pd.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS)
        is_printed = (log["type"] == "variable") & (log["subtype"] == "print")
        printed = {k: json.loads(x) for k, x in log["content"][is_printed].items()}
        variables = pd.DataFrame.from_dict(printed, orient="index").map(_single)
        log = log.assign(time=log["time"].astype(float), event=log["content"])
    log.loc[is_printed, "event"] = VARIABLES
    for line, error in log["content"][log["type"] == "error"].head(1).items():
        warn(f"The pyControl log reports an error in line {line}: {error}")
    events = log.loc[is_printed | log["type"].isin(["state", "event"]), ["time", "event"]]
    about = log[log["type"] == "info"].set_index("subtype")["content"].to_dict()
    labels = {"subject": about.get("subject_id"), "session": about.get("start_time")}
    events = events.assign(**{name: x for name, x in labels.items() if x})
    return events.join(variables.drop(columns=events.columns, errors="ignore"))


def read_pycontrol_trials(text: str) -> pd.DataFrame:
    """A row for each call of `print_variables`."""
    events = read_pycontrol_events(text)
    if not (is_printed := events["event"] == VARIABLES).any():
        raise ValueError(
            "This is a pyControl log of events, not a table of trials: its task never called "
            "print_variables. Give it to `neurorl extract --events`."
        )
    say("A trial is each line at which the pyControl task printed its variables.")
    return events[is_printed].drop(columns="event")


def _single(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict) else value


def _rows(text: str) -> dict[int, list[str]]:
    separator = _HEADER.findall(text[:200])[0]
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator)
    rows = {}
    for row in (row for row in reader if "".join(row).strip()):
        if len(row) < len(_COLUMNS):
            raise ValueError(f"line {reader.line_num} has {len(row)} cells")
        rows[reader.line_num] = [row[0].replace(",", "."), *map(str.strip, row[1:4])]
    del rows[min(rows)]  # the header
    return rows


def _old_rows(text: str) -> dict[int, list[Any]]:
    """Lines start with a letter: I for information, S and E for codes, D for data, P for prints."""
    rows: dict[int, list[Any]] = {}
    names: dict[int, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        letter, _, rest = line.strip().partition(" ")
        first, _, last = rest.partition(" ")
        if letter == "I":
            key, _, value = (x.strip() for x in rest.partition(":"))
            key = {"Subject ID": "subject_id", "Start date": "start_time"}.get(key, key)
            rows[number] = [0, "info", key, value]
        elif letter in ("S", "E"):
            names |= {code: name for name, code in json.loads(rest.replace("'", '"')).items()}
        elif letter == "D":
            rows[number] = [int(first) / 1000, "event", "", names[int(last)]]
        elif letter == "P" and last.startswith('{"'):
            rows[number] = [int(first) / 1000, "variable", "print", last]
        elif letter == "!":
            rows[number] = [0, "error", "", rest]
    return rows
