"""pyControl's logs: `.tsv` from version 2, and `.txt` before it."""

import json
import re
from typing import Any

import pandas as pd

from neurorl.data.columns import numbers_of
from neurorl.io.cells import tidy
from neurorl.io.delimited import find_header, opening_lines, read_delimited
from neurorl.io.files import parsing
from neurorl.io.names import Wanted, fold
from neurorl.io.understood import say, warn

VARIABLES = "variables"  # the kind of event at which the task printed its variables
_OLD_CODES = re.compile(r"(?<![^\r\n])S \{[^{}]*\}\s+E \{")
_COLUMNS = ["time", "type", "subtype", "content"]
_WANTED = Wanted({}, _COLUMNS, labels=_COLUMNS[1:])


def is_pycontrol(text: str) -> bool:
    header = find_header(opening_lines(text), _WANTED)[2]
    return set(_COLUMNS) <= set(map(fold, header)) or _is_old(text)


def _is_old(text: str) -> bool:
    return bool(_OLD_CODES.search(text[:20_000]))


def read_pycontrol_events(text: str) -> pd.DataFrame:
    """`time` (s) and `event` of each state entered and each event, indexed by line.

    A call of `print_variables` is an event too, with a column for each variable.
    """
    with parsing("a pyControl log"):
        if _is_old(text):
            log = pd.DataFrame.from_dict(_old_rows(text), orient="index", columns=_COLUMNS)
        else:
            log = read_delimited(text, _WANTED)[0].rename(columns=fold)[_COLUMNS].dropna(how="all")
            log = log.assign(**{x: log[x].str.strip() for x in _COLUMNS[1:]})
        is_printed = (log["type"] == "variable") & (log["subtype"] == "print")
        printed = {k: json.loads(x) for k, x in log["content"][is_printed].items()}
        variables = pd.DataFrame.from_dict(printed, orient="index").map(_single)
    time = numbers_of(tidy(log["time"], comma_is_decimal=True))
    log = log.assign(time=time, event=log["content"])
    log.loc[is_printed, "event"] = VARIABLES
    if len(errors := log["content"][log["type"] == "error"]):
        warn(f"The pyControl log reports an error in line {errors.index[0]}: {errors.iloc[0]}")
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
