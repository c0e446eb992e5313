"""`run.json`: what it takes to repeat a run."""

import hashlib
import json
import platform
import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

_PACKAGES = ("neurorl", "numba", "numpy", "pandas", "scipy")
_IF_USED = ("dask", "gymnasium", "optuna", "stable_baselines3", "torch")


def write_run(path: Path, options: Mapping[str, Any], inputs: Iterable[str | Path] = ()) -> None:
    """Record what it takes to repeat a run: versions, options, and digests of the inputs.

    Write it last, since it also lists the run's files. `options` should name the `command`.
    """
    digests = {}
    for source in inputs:
        with open(source, "rb") as file:
            digests[str(source)] = hashlib.file_digest(file, "sha256").hexdigest()
    packages = [*_PACKAGES, *(name for name in _IF_USED if name in sys.modules)]
    record = {
        "versions": {"python": platform.python_version()} | {k: version(k) for k in packages},
        "command": options.get("command"),
        "files": sorted({path.name, *(file.name for file in path.parent.iterdir())}),
        "understood": options.get("understood", []),
        "options": {name: x for name, x in options.items() if name != "understood"},
        "seed": options.get("seed"),
        "inputs": digests,
    }
    path.write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")
