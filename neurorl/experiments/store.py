"""Finished batches on disk, so that an interrupted experiment resumes.

Format 1 is a folder with `experiment.json`, which holds the format and a digest of each part of
the experiment, and one `KEY.npz` for each batch, which holds the arrays of its `Outcome`.
"""

import json
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from neurorl.experiments.outcome import Outcome
from neurorl.experiments.seeds import derive
from neurorl.schema.messages import listing

FORMAT = 1
_BATCH = re.compile(r"[0-9a-f]{16}\.npz")


class Store:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None, parts: dict[str, str], overwrite: bool) -> None:
        self.folder, self.n_reused = folder, 0
        if folder is None:
            return
        folder.mkdir(parents=True, exist_ok=True)
        record, identity = folder / "experiment.json", {"format": FORMAT, "parts": parts}
        # Names carry the experiment too, in case two of them start in one folder at once.
        self._salt = derive(json.dumps(identity, sort_keys=True))
        if overwrite:
            for path in folder.iterdir():
                if _BATCH.fullmatch(path.name):
                    path.unlink()
        elif record.exists():
            _require_same(record, parts)
        with _whole(record) as file:
            file.write(json.dumps(identity, indent=2).encode())

    def _path(self, key: str) -> Path | None:
        return self.folder and self.folder / f"{derive(self._salt, key):016x}.npz"

    def load(self, key: str) -> Outcome | None:
        """None for a batch that is absent or damaged. It is then run again."""
        if (path := self._path(key)) is None:
            return None
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                found = Outcome(**arrays)
        except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile):
            return None
        self.n_reused += len(found.training)
        return found

    def save(self, key: str, outcome: Outcome) -> None:
        if path := self._path(key):
            arrays: dict[str, Any] = outcome._asdict()
            with _whole(path) as file:
                np.savez(file, **arrays)


@contextmanager
def _whole(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears complete or not at all."""
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    try:
        with unfinished.open("wb") as file:
            yield file
        os.replace(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def _require_same(record: Path, parts: dict[str, str]) -> None:
    remedy = "Choose another folder, or discard that work with --overwrite (overwrite=True)."
    try:
        stored = json.loads(record.read_bytes())
        version, before = stored["format"], dict(stored.get("parts", {}))
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{record} is damaged, or is not neurorl's. {remedy}") from error
    if version != FORMAT:
        raise ValueError(f"{record} has format {version}, from a later neurorl. Upgrade. {remedy}")
    if changed := [name for name in parts | before if parts.get(name) != before.get(name)]:
        raise ValueError(
            f"{record.parent} holds the runs of a different experiment; what has changed: "
            f"{listing(changed)}. {remedy}"
        )
