"""Write a run's files so that a failure leaves the earlier results whole."""

import hashlib
import json
import os
import platform
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

# Text that a spreadsheet would run as a formula. A signed number is safe.
FORMULA = r"(?:[=@\t\r]|[+-](?![\d.]+(?:[eE][+-]?\d+)?$).)"
_PACKAGES = ("neurorl", "numba", "numpy", "pandas", "scipy")


@contextmanager
def results_folder(folder: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Give an empty folder to write in, whose files move to `folder` only if all goes well."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as staging:
        yield Path(staging)
        moves = {new: folder / new.name for new in Path(staging).iterdir()}
        for target in filter(Path.exists, moves.values()):
            if target.is_dir() or any(map(target.samefile, inputs)):
                raise ValueError(f"The results would replace {target}. Choose another --out.")
        try:
            for new, target in moves.items():
                os.replace(new, target)
        except KeyboardInterrupt:  # finish, so that two runs' files are never mixed
            for new in filter(Path.exists, moves):
                os.replace(new, moves[new])
            raise


def _inert(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.rename_categories(_inert(values.cat.categories.to_series()).tolist())
    if pd.api.types.is_numeric_dtype(values):
        return values
    text = values.astype("str")
    return values.mask(text.str.match(FORMULA), "'" + text)


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Text that looks like a formula gets a leading apostrophe, which `read_table` takes off."""
    safe = pd.DataFrame({name: _inert(values) for name, values in table.items()}, copy=False)
    safe.to_csv(path, index=False, header=_inert(table.columns.to_series()).tolist())


def write_run(path: Path, options: Mapping[str, Any], inputs: Iterable[str | Path] = ()) -> None:
    """Record what it takes to repeat a run: versions, options, and digests of the inputs."""
    digests = {}
    for source in inputs:
        with open(source, "rb") as file:
            digests[str(source)] = hashlib.file_digest(file, "sha256").hexdigest()
    record = {
        "versions": {"python": platform.python_version()} | {k: version(k) for k in _PACKAGES},
        "options": options,
        "seed": options.get("seed"),
        "inputs": digests,
    }
    path.write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")
