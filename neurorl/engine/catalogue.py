"""Find a package's learners, tasks, terms or rivals, so that adding one is adding a file."""

import importlib
import pkgutil
from functools import cache
from typing import Any, TypeVar

from neurorl._checks import require_known

T = TypeVar("T")


@cache
def named_subclasses(package: str, base: type[T]) -> list[type[T]]:
    """The subclasses of `base` in the package that give themselves a name, in order of it."""
    classes = {}
    for entry in pkgutil.iter_modules(importlib.import_module(package).__path__):
        for thing in vars(importlib.import_module(f"{package}.{entry.name}")).values():
            if isinstance(thing, type) and base in thing.__mro__[1:] and vars(thing).get("name"):
                classes[thing] = vars(thing)["name"]
    return sorted(classes, key=classes.__getitem__)


def catalogue(package: str, base: type[T]) -> dict[str, type[T]]:
    return {vars(kind)["name"]: kind for kind in named_subclasses(package, base)}  # type: ignore[arg-type]


def instance(given: Any, package: str, base: type, options: dict[str, Any]) -> Any:
    """An object from its name, its class or itself."""
    kind = base.__name__.lower()
    if isinstance(given, str):
        known: dict[str, type] = catalogue(package, base)
        given = known[require_known(kind, given, known)]
    if isinstance(given, type) and issubclass(given, base):
        return given(**options)
    if not isinstance(given, base) or options:
        raise TypeError(
            f"Expected a {kind}'s name, or a subclass of {base.__name__}; got {given!r}."
        )
    return given


def hook_of(owner: object, name: str) -> Any:
    """A learner's or a task's plain function, written without `self`; None if it has none."""
    function = getattr(owner, name, None)
    return getattr(function, "__func__", function)
