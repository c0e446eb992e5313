"""The forms in which users give parameters, and what a learner has to say about their data."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neurorl.engine import Learner, Task
from neurorl.engine.model import check_value, parameters_on
from neurorl.engine.tape import Tape
from neurorl.fitting.fitter import FIT_TO
from neurorl.learners import learner
from neurorl.schema.messages import listing, require_known

# Numbers by name, or one for each subject; lmfit's Parameters; `Fit.params`; or `Fit.table`.
ParamsLike: TypeAlias = Mapping[str, Any] | pd.Series | pd.DataFrame | None


def as_table(params: ParamsLike) -> ParamsLike:
    """`Fit.params` of several subjects as a table. Other forms stay as they are."""
    values = list(params.values()) if isinstance(params, Mapping) else []
    if params is None or not (values and all(hasattr(x, "valuesdict") for x in values)):
        return params
    return pd.DataFrame([{"subject": k, **x.valuesdict()} for k, x in params.items()])


def parameters_by_subject(
    params: ParamsLike, subjects: Sequence[Any], learner: Learner, task: Task
) -> list[dict[str, float]]:
    known, params = parameters_on(learner, task), as_table(params)
    if isinstance(params, pd.DataFrame):
        params = _from_table(params, subjects, list(known))
    elif isinstance(params, pd.Series) and "loglik" in params:
        params = params[[name for name in known if name in params]]
    columns = {}
    for name, given in ({} if params is None else params).items():
        values = np.asarray(getattr(given, "value", given)).ravel().tolist()
        if len(values) not in (1, len(subjects)):
            raise ValueError(
                f"{name} needs one value, or one for each of {len(subjects)} subjects; "
                f"got {len(values)}."
            )
        checked = [check_value(str(name), x, known) for x in values]
        columns[str(name)] = checked * (len(subjects) // len(values))
    return [{name: x[k] for name, x in columns.items()} for k in range(len(subjects))]


def _from_table(table: pd.DataFrame, subjects: Sequence[Any], names: list[str]) -> dict[str, Any]:
    if "subject" in table.columns:
        table = table.set_index("subject")
        if table.index.has_duplicates:
            raise ValueError("The parameters have several rows for a subject. Select one model's.")
        if absent := [subject for subject in subjects if subject not in table.index]:
            raise ValueError(f"The parameters have no row for subject {listing(absent)}.")
        table = table.loc[list(subjects)]
    found = {name: table[name] for name in names if name in table and table[name].notna().any()}
    if not found:
        raise ValueError(f"The table has no column for any parameter: {listing(names)}.")
    return found


def pass_on_cautions(learner: Learner, task: Task, tapes: Iterable[Tape | None]) -> None:
    """Warn once of each thing that the learner finds amiss in any subject's steps."""
    if type(learner).cautions is not Learner.cautions:
        for message in dict.fromkeys(x for tape in tapes for x in learner.cautions(task, tape)):
            warnings.warn(message, stacklevel=3)


def as_names(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def check_signals(signals: Mapping[str, str] | None, fit_to: str) -> dict[str, str]:
    require_known("fit_to", fit_to, FIT_TO)
    if not isinstance(signals or {}, Mapping):
        raise ValueError("signals must give each column's event, as in {'da_outcome': 'outcome'}.")
    if fit_to == "signals" and not signals:
        raise ValueError("There is no signal to fit to. Name one, with its event.")
    if "choices" in (signals or {}):
        raise ValueError("A signal cannot be called 'choices'. Rename the column.")
    return dict(signals or {})


def split_lmfit_parameters(
    free: Any, fixed: Mapping[str, Any] | None, bounds: Mapping[str, Any] | None
) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
    """Plain names, values and bounds. In `fixed`, lmfit's parameters are fixed whatever `vary`."""
    values = {name: getattr(x, "value", x) for name, x in (fixed or {}).items()}
    if not isinstance(free, Mapping):
        return as_names(free), values, dict(bounds or {})
    if not all(hasattr(x, "vary") and not x.expr for x in free.values()):
        raise ValueError("free takes names, or lmfit's Parameters without expressions.")
    varied = {name: (x.min, x.max) for name, x in free.items() if x.vary}
    held = {name: x.value for name, x in free.items() if not x.vary}
    return list(varied), held | values, varied | dict(bounds or {})


def named_learners(given: Any) -> dict[str, Learner]:
    if isinstance(given, Mapping):
        pairs = [(str(name), learner(rule)) for name, rule in given.items()]
    else:
        rules = map(learner, [given] if isinstance(given, str | Learner | type) else given)
        pairs = [(rule.name, rule) for rule in rules]
    names = [name for name, _ in pairs]
    if not names or len({*names, "reward", "state"}) < len(names) + 2:
        raise ValueError(
            "Give at least one learner, and each a name of its own other than 'reward' and "
            f"'state'; got: {listing(names)}."
        )
    return dict(pairs)


def share_out(rules: Mapping[str, Learner], task: Task, **options: Any) -> dict[str, Any]:
    """For each learner, the part of every option that names its own parameters."""
    owned = {name: parameters_on(rule, task) for name, rule in rules.items()}
    anyones = dict.fromkeys(name for parameters in owned.values() for name in parameters)
    shares: dict[str, Any] = {name: {} for name in rules}
    for option, given in options.items():
        entries = dict.fromkeys(given) if isinstance(given, list) else given or {}
        for name in entries:
            require_known("parameter", name, anyones)
        for name, parameters in owned.items():
            shares[name][option] = {k: x for k, x in entries.items() if k in parameters}
    for name, share in shares.items():
        free = {k for k, p in owned[name].items() if p.free} | set(share["free"])
        for option in ("priors", "bounds"):  # `beta`, for one, is held in an actor-critic
            share[option] = {k: x for k, x in share[option].items() if k in free}
    for option in ("priors", "bounds"):
        for name in options[option] or ():
            require_known("free parameter", name, {k for x in shares.values() for k in x[option]})
    return shares
