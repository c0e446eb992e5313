"""Write a run's files so that a failure leaves the earlier results whole."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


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
