"""Finished batches on disk, so that an interrupted experiment resumes.

A folder has a `KEY.npz` with the arrays of each batch's `RunResult`, and `experiment.json`.
In format 2 that holds the `salt` of the keys, and the digests of `identity.py`: `release`,
`settings` and `parts`. It also holds the `defaults` that the folder began with, where they are no
longer neurorl's. Format 1 held `parts` alone, and their digest was the salt.

Digests of code mean nothing to another release. So after an upgrade the settings are compared, and
one stored batch of each algorithm, task and stage is run again. If it gives the stored numbers, the
rest are reused.
"""

import json
import os
import re
import time
import zipfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from neurorl._checks import listing
from neurorl.engine.fingerprint import digest
from neurorl.experiments import identity
from neurorl.experiments.experiment import Defaults, Experiment
from neurorl.experiments.seeds import derive
from neurorl.experiments.training import RunResult

FORMAT = 2
_REMEDY = "Choose another folder, or discard that work with --overwrite (overwrite=True)."
# The top-level keys that format 1 recorded, with those of their tables.
_FORMAT_1 = dict.fromkeys(
    ["seed", "environment_seed", "runs", "steps", "episodes", "score", "points"], ""
) | {
    "evaluation": "episodes measure policy",
    "tuning": "method population runs trials",
    "sensitivity": "levels runs",
    "adastop": "alpha batch",
}
_DEFAULTS_IN_FORMAT_1 = {"gym": {"bins": 10, "masks": False}, "flat_q": {"centring": 0}}
_BATCH = re.compile(r"[0-9a-f]{16}\.npz")
_PART = re.compile(r"([0-9a-f]{16}|experiment)\.\d+\.part")


def stored_defaults(folder: Path | None, overwrite: bool) -> Defaults:
    """The defaults that a folder's runs were made with, where they have changed since."""
    if folder is None or overwrite:
        return {}
    try:
        stored = json.loads((folder / "experiment.json").read_bytes())
        return _DEFAULTS_IN_FORMAT_1 if stored["format"] == 1 else dict(stored["defaults"])
    except (OSError, ValueError, LookupError, TypeError):  # absent, or for `Store` to refuse
        return {}


class Store:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None, experiment: Experiment, overwrite: bool) -> None:
        self.folder, self.n_reused = folder, 0
        self._upgraded = False
        self._verified: set[Hashable] = set()
        if folder is None:
            return
        folder.mkdir(parents=True, exist_ok=True)
        _tidy(folder)
        self._file, parts = folder / "experiment.json", identity.parts(experiment)
        self._record: dict[str, Any] = {
            "format": FORMAT,
            "release": identity.release(),
            # Names carry the experiment too, in case two of them start in one folder at once.
            "salt": derive(json.dumps(parts, sort_keys=True)),
            "settings": identity.settings(experiment),
            "parts": parts,
            "defaults": stored_defaults(folder, overwrite),
        }
        if overwrite:
            for path in folder.iterdir():
                if _BATCH.fullmatch(path.name):
                    path.unlink()
        elif self._file.exists():
            self._resume(experiment)
        if not self._upgraded:
            self.confirm()

    def _resume(self, experiment: Experiment) -> None:
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["format"] == 1:
                salt = derive(json.dumps(stored, sort_keys=True))
                before, now = _settings_in_format_1(stored["parts"], experiment)
            elif stored["format"] == FORMAT:
                kind = "parts" if stored["release"] == identity.release() else "settings"
                salt, before, now = stored["salt"], dict(stored[kind]), self._record[kind]
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{self._file} is damaged, or is not neurorl's. {_REMEDY}") from error
        if stored["format"] not in (1, FORMAT):
            raise ValueError(
                f"{self._file} has format {stored['format']}, from a later neurorl. "
                f"Upgrade. {_REMEDY}"
            )
        if changed := [name for name in now | before if now.get(name) != before.get(name)]:
            raise self._refusal(listing(changed))
        self._record["salt"] = salt
        self._upgraded = stored.get("release") != identity.release()

    def _refusal(self, changed: str) -> ValueError:
        return ValueError(
            f"{self.folder} holds the runs of a different experiment; what has changed: "
            f"{changed}. {_REMEDY}"
        )

    def verify(
        self, group: tuple[str, str, object], stored: RunResult, rerun: Callable[[], RunResult]
    ) -> None:
        """After an upgrade, hold the first batch of each (algorithm, task, stage) to its rerun."""
        if not self._upgraded or group in self._verified:
            return
        if any(stored.failure):  # a crash or a timeout need not repeat
            return
        again = rerun()
        for name in ("training", "evaluation", "diverged", "n_steps", "curve", "values"):
            old, new = getattr(stored, name), getattr(again, name)
            if old.shape != new.shape or not np.allclose(old, new, 1e-9, 1e-12, equal_nan=True):
                raise self._refusal(f"the results of {group[0] or 'random choice'} on {group[1]}")
        self._verified.add(group)

    def confirm(self) -> None:
        """Record that the folder's runs are this experiment's, under this release."""
        if self.folder:
            with _whole(self._file) as file:
                file.write(json.dumps(self._record, indent=2).encode())

    def _path(self, key: str) -> Path | None:
        return self.folder and self.folder / f"{derive(self._record['salt'], key):016x}.npz"

    def load(self, key: str) -> RunResult | None:
        """None for a batch that is absent or damaged. It is then run again."""
        if (path := self._path(key)) is None:
            return None
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                n = len(arrays["training"])
                absent = {"seconds": np.full(n, np.nan), "failure": np.full(n, "")}  # in format 1
                result = RunResult(**(absent | dict(arrays)))
        except (OSError, EOFError, KeyError, ValueError, TypeError, zipfile.BadZipFile):
            return None
        self.n_reused += len(result.training)
        return result

    def save(self, key: str, result: RunResult) -> None:
        if path := self._path(key):
            arrays: dict[str, Any] = result._asdict()
            with _whole(path) as file:
                np.savez(file, **arrays)


def _settings_in_format_1(
    stored: Mapping[str, str], experiment: Experiment
) -> tuple[dict[str, str], dict[str, str]]:
    """What can be compared, then and now: the top-level keys, and the names of the tables."""
    config, now = experiment.config, {}
    for key, inner in _FORMAT_1.items():
        value = getattr(config, key)
        described: object = repr(value)
        if inner and value is not None:
            described = (), [((), [repr(x), repr(getattr(value, x))]) for x in inner.split()]
        now[key] = digest([described])
    now |= {f"tasks.{name}": "given" for name in config.tasks}
    now |= {f"learners.{name}": "given" for name in config.learners}
    before = {key: stored[key] for key in _FORMAT_1}
    return before | {key: "given" for key in stored if "." in key}, now


def _tidy(folder: Path) -> None:
    """Remove what killed runs had half written. A newer part may be a living run's."""
    for path in folder.glob("*.part"):
        with suppress(OSError):
            if _PART.fullmatch(path.name) and time.time() - path.stat().st_mtime > 10:
                path.unlink()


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
