"""Repeated options, and those of the form NAME=VALUE."""

from collections.abc import Iterable

Names = list[str] | None  # an option that may be repeated


def pairs_of(option: str, given: Iterable[str] | None) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in given or ():
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (name and value):
            raise ValueError(f"{option} takes two names joined by '='; got {pair!r}.")
        if mapping.setdefault(name, value) != value:
            raise ValueError(f"{option} gives {name!r} both {mapping[name]!r} and {value!r}.")
    return mapping
