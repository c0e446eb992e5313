"""Read an experiment, and refuse every mistake in it before any work is done."""

import importlib.util
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurorl.experiments.arena import Arena, read_arena
from neurorl.experiments.consistency import check_together
from neurorl.experiments.design import Design
from neurorl.experiments.entrant import Entrant, read_entrant
from neurorl.experiments.places import Misplaced, at, validated
from neurorl.schema.messages import require_known

Source = str | Path | Mapping[str, Any]
_ONLY_AT_THE_TOP = {"runs", "score", "points", "title", "environment_seed"}


@dataclass(frozen=True)
class Experiment:
    design: Design
    entrants: list[Entrant]
    arenas: list[Arena]

    @property
    def cells(self) -> list[tuple[Entrant, Arena]]:
        return [(entrant, arena) for arena in self.arenas for entrant in self.entrants]


def read_experiment(source: Source) -> Experiment:
    """From a TOML file, or a dict of the same shape."""
    name, text, folder = "", "", Path()
    if not isinstance(source, Mapping):
        name, folder = str(source), Path(source).parent
        try:
            text = Path(source).read_text(encoding="utf-8-sig")
            source = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"{name} is not valid TOML in UTF-8: {error}") from None
    try:
        return _assemble(dict(source), folder)
    except Misplaced as error:
        raise error.located(name, text) from None


def _assemble(given: dict[str, Any], folder: Path) -> Experiment:
    for kind in ("tasks", "learners"):
        if isinstance(names := given.get(kind), list) and all(isinstance(x, str) for x in names):
            given[kind] = {name: {} for name in names}
    design = validated(Design, given)
    for kind, tables in ("tasks", design.tasks), ("learners", design.learners):
        for name, table in tables.items():
            if not name.strip():
                raise Misplaced("A name cannot be empty.", kind, name)
            for key in sorted(table.keys() & _ONLY_AT_THE_TOP):
                raise Misplaced("This belongs at the top, before any [table].", kind, name, key)
    if (design.steps is None) == (design.episodes is None):
        raise Misplaced("Give each run a budget: either steps or episodes, at the top.", "steps")
    arenas, entrants = [], []
    for name, table in design.tasks.items():
        with at("tasks", name):
            arenas.append(read_arena(name, *_split(table, "task", name, folder), design, folder))
    for name, table in design.learners.items():
        with at("learners", name):
            entrants.append(read_entrant(name, *_split(table, "learner", name, folder)))
    check_together(design, entrants, arenas)
    return Experiment(design, entrants, arenas)


def _split(table: dict[str, Any], kind: str, name: str, folder: Path) -> tuple[Any, dict[str, Any]]:
    """What a table describes, which by default is its own name, and the rest of its keys."""
    rest = dict(table)
    source = rest.pop(kind, name)
    if isinstance(source, str) and ".py:" in source:
        with at(kind):
            file, _, attribute = source.rpartition(":")
            source = _load(folder / file, attribute)
    return source, rest


def _load(path: Path, attribute: str) -> Any:
    """A class from a user's file. Kept out of `sys.modules`, it travels to workers whole."""
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    spec: Any = importlib.util.spec_from_file_location(f"_neurorl_user_{path.stem}", path)
    module = importlib.util.module_from_spec(spec)
    # Python's own bytecode cache would miss a quick edit that keeps the file's size.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    public = [name for name in vars(module) if not name.startswith("__")]
    return getattr(module, require_known("name", attribute, public))
