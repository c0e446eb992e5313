"""Write a run's files so that a failure leaves the earlier results whole."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_HIDDEN = ".unfinished-"


@contextmanager
def results_folder(folder: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Give an empty folder to write in, whose files move to `folder` only if all goes well."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    _tidy(folder)
    # The lock says that the hidden folder is in use. The system releases it if we are killed.
    with (
        tempfile.TemporaryDirectory(prefix=_HIDDEN, dir=folder) as hidden,
        FileLock(Path(hidden, "lock")),
    ):
        new = Path(hidden, "new")
        new.mkdir()
        yield new
        replaced = [folder / x.name for x in new.iterdir() if (folder / x.name).exists()]
        for target in replaced:
            if target.is_dir() or any(map(target.samefile, inputs)):
                raise ValueError(f"The results would replace {target}. Choose another --out.")
        stale = [x for x in _superseded(folder, new) if not any(map(x.samefile, inputs))]
        _swap(folder, Path(hidden), [*replaced, *stale])


def _swap(folder: Path, hidden: Path, outgoing: list[Path]) -> None:
    """Move the old files aside and the new ones in. If any cannot move, all go back."""
    (hidden / "old").mkdir()
    moves = [(path, hidden / "old" / path.name) for path in outgoing]
    moves += [(path, folder / path.name) for path in (hidden / "new").iterdir()]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            os.replace(source, target)
    except (OSError, KeyboardInterrupt) as error:
        for source, target in reversed(begun):
            if not source.exists():
                os.replace(target, source)
        if isinstance(error, KeyboardInterrupt):
            raise
        raise OSError(
            f"Cannot replace {folder / begun[-1][0].name}, so no result was changed. If it is "
            f"open in another program, close it and run the command again. ({error})"
        ) from error


def _tidy(folder: Path) -> None:
    """Remove the hidden folders of runs that were killed. One that had begun to swap finishes."""
    for hidden in folder.glob(f"{_HIDDEN}*"):
        with suppress(OSError):  # the lock's timeout is one: that run is alive
            with FileLock(hidden / "lock", timeout=0):
                if (hidden / "old").exists():
                    for path in (hidden / "new").iterdir():
                        os.replace(path, folder / path.name)
            shutil.rmtree(hidden)


def _superseded(folder: Path, staging: Path) -> list[Path]:
    """The files that the same command wrote last time, and has not written now."""
    try:
        old, new = (json.loads((x / "run.json").read_bytes()) for x in (folder, staging))
        if new["command"] is None or old["command"] != new["command"]:
            return []
        names = set(old["files"]) - set(new["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [path for path in folder.iterdir() if path.name in names and path.is_file()]
