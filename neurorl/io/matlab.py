"""MATLAB files that hold vectors with an entry for each trial."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.io.cells import fold


def read_matlab(path: Path, known: Collection[str], labels: Collection[str]) -> pd.DataFrame:
    """The vectors at the top of the file, or in its one struct or struct array that has them."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        content = loadmat(path, simplify_cells=True)
    except (NotImplementedError, MatReadError) as error:
        raise ValueError(f"{error}. Save it in MATLAB with save(..., '-v7').") from error
    top = {name: x for name, x in content.items() if not name.startswith("__")}
    structs = dict(_structs("the file", top))
    merit = {
        name: len({*map(fold, contents[0])} & set(known)) for name, contents in structs.items()
    }
    chosen = [name for name in structs if merit[name] == max(merit.values())]
    if len(chosen) > 1:
        raise ValueError(
            f"Cannot tell which of these holds the table: {listing(chosen)}. Save one alone, or "
            "say which fields are which columns."
        )
    parts = [_table(struct, known) for struct in structs[chosen[0]]]
    is_constant = [part.nunique(dropna=False) == 1 for part in parts]
    labelled = any(fold(k) in labels and all(x.get(k) for x in is_constant) for k in parts[0])
    if len(parts) > 1 and max(map(len, parts)) > 1 and not labelled:
        raise ValueError(
            f"The {len(parts)} elements of {chosen[0]} could be subjects or sessions. Give each a "
            "field `subject` or `session`."
        )
    return pd.concat(parts, ignore_index=True)


def _structs(name: str, thing: Any) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    if isinstance(thing, dict):
        yield name, [thing]
        for field, inner in thing.items():
            yield from _structs(field, inner)
    elif isinstance(thing, list) and thing and all(isinstance(x, dict) for x in thing):
        yield name, thing


def _table(struct: dict[str, Any], known: Collection[str]) -> pd.DataFrame:
    """Vectors as columns, with single values repeated. Other fields are no part of the table."""
    fields = {k: x for k, x in struct.items() if not isinstance(x, dict | list) and np.ndim(x) < 2}
    sizes = {name: len(x) for name, x in fields.items() if np.ndim(x) and len(x)}
    needed = {name: size for name, size in sizes.items() if fold(name) in known} or sizes
    if len(set(needed.values())) > 1:
        listed = listing(f"{name} has {size}" for name, size in needed.items())
        raise ValueError(f"The vectors must have one entry for each trial, but {listed}.")
    n_rows = max(needed.values(), default=1)
    kept = {name: x for name, x in fields.items() if sizes.get(name, n_rows) == n_rows}
    return pd.DataFrame({name: _cells(x) for name, x in kept.items()}, index=range(n_rows))


def _cells(field: Any) -> Any:
    """MATLAB's [] is an empty cell."""
    if np.ndim(field) == 0:
        return field
    if field.dtype == object:
        return [x if np.size(x) else None for x in field]
    return field if len(field) else None
