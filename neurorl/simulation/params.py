"""The forms in which users give each subject's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing
from neurorl.engine import Parameter
from neurorl.engine.model import check_value

# Numbers by name, or one for each subject; lmfit's Parameters; `Fit.params`; or `Fit.table`.
ParamsLike: TypeAlias = Mapping[str, Any] | pd.Series | pd.DataFrame | None


def as_table(params: ParamsLike) -> ParamsLike:
    """`Fit.params` of several subjects as a table. Other forms stay as they are."""
    values = list(params.values()) if isinstance(params, Mapping) else []
    if params is None or not (values and all(hasattr(x, "valuesdict") for x in values)):
        return params
    return pd.DataFrame([{"subject": k, **x.valuesdict()} for k, x in params.items()])


def parameters_by_subject(
    params: ParamsLike, subjects: Sequence[Label], known: Mapping[str, Parameter]
) -> list[dict[str, float]]:
    params = as_table(params)
    if isinstance(params, pd.DataFrame):
        for name in params.columns:  # the other columns of a table are passed over, but not these
            if str(name).partition(":")[0] in known and not str(name).endswith("_se"):
                _require_formula(name, known)
        params = _from_table(params, subjects, list(known))
    elif isinstance(params, pd.Series) and "loglik" in params:
        effects = [x for x in params.index if ":" in x and not x.endswith("_se")]
        params = params[[name for name in dict.fromkeys([*known, *effects]) if name in params]]
    columns = {}
    for name, given in ({} if params is None else params).items():
        _require_formula(str(name), known)
        values = np.asarray(getattr(given, "value", given)).ravel().tolist()
        if len(values) not in (1, len(subjects)):
            raise ValueError(
                f"{name} needs one value, or one for each of {len(subjects)} subjects; "
                f"got {len(values)}."
            )
        checked = [check_value(str(name), x, known) for x in values]
        columns[str(name)] = checked * (len(subjects) // len(values))
    return [{name: x[k] for name, x in columns.items()} for k in range(len(subjects))]


def _require_formula(name: str, known: Mapping[str, Parameter]) -> None:
    if ":" in name and name not in known:
        effects = listing(x for x in known if ":" in x) or "none"
        raise ValueError(f"{name} is an effect, so vary= needs its formula. Those give: {effects}.")


def _from_table(table: pd.DataFrame, subjects: Sequence[Label], names: list[str]) -> dict[str, Any]:
    if "subject" in table.columns:
        table = table.set_index("subject")
        if table.index.has_duplicates:
            raise ValueError("The parameters have several rows for a subject. Select one model's.")
        if absent := [subject for subject in subjects if subject not in table.index]:
            raise ValueError(f"The parameters have no row for subject {listing(absent)}.")
        table = table.loc[list(subjects)]
    columns = {name: table[name] for name in names if name in table and table[name].notna().any()}
    if not columns:
        raise ValueError(f"The table has no column for any parameter: {listing(names)}.")
    return columns
