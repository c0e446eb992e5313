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
import pyarrow.csv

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
        stale = [x for x in _superseded(folder, Path(staging)) if not any(map(x.samefile, inputs))]
        try:
            _swap(moves, stale)
        except KeyboardInterrupt:  # finish, so that two runs' files are never mixed
            _swap(moves, stale)
            raise


def _swap(moves: dict[Path, Path], stale: list[Path]) -> None:
    for new in filter(Path.exists, moves):
        os.replace(new, moves[new])
    for old in stale:
        old.unlink(missing_ok=True)


def _superseded(folder: Path, staging: Path) -> list[Path]:
    """The files that the same command wrote last time, and has not written now."""
    try:
        old, new = (json.loads((x / "run.json").read_bytes()) for x in (folder, staging))
        names = (
            set(old["files"]) - set(new["files"])
            if old["command"] == new["command"] is not None
            else set()
        )
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [path for path in folder.iterdir() if path.name in names and path.is_file()]


def _inert(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values
    codes, distinct = pd.factorize(values)
    text = pd.Series(list(map(str, distinct)), dtype="str")
    safe = text.mask(text.str.match(FORMULA), "'" + text)
    return pd.Series(safe.array.take(codes, allow_fill=True), values.index)


def write_csv(tables: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write a table, or several with the same columns one below the other.

    Text that looks like a formula gets a leading apostrophe, which `read_table` takes off.
    """
    with open(path, "wb") as file:
        for k, table in enumerate([tables] if isinstance(tables, pd.DataFrame) else tables):
            if k == 0:
                names = _inert(pd.Series(table.columns, dtype=object))
                pd.DataFrame(columns=names).to_csv(file, index=False, lineterminator="\n")
            columns = [pyarrow.array(_inert(x), from_pandas=True) for _, x in table.items()]
            options = pyarrow.csv.WriteOptions(include_header=False)  # ten times as fast as pandas
            pyarrow.csv.write_csv(pyarrow.table(columns, list(names)), file, options)


def write_run(path: Path, options: Mapping[str, Any], inputs: Iterable[str | Path] = ()) -> None:
    """Record what it takes to repeat a run: versions, options, and digests of the inputs.

    Write it last, since it also lists the run's files. `options` should name the `command`.
    """
    digests = {}
    for source in inputs:
        with open(source, "rb") as file:
            digests[str(source)] = hashlib.file_digest(file, "sha256").hexdigest()
    record = {
        "versions": {"python": platform.python_version()} | {k: version(k) for k in _PACKAGES},
        "command": options.get("command"),
        "files": sorted({path.name, *(file.name for file in path.parent.iterdir())}),
        "options": options,
        "seed": options.get("seed"),
        "inputs": digests,
    }
    path.write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")
