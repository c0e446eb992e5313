"""Errors in an experiment's file, which say where they are."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from neurorl._checks import require_known

T = TypeVar("T", bound=BaseModel)
_LONGEST_SEARCHED = 1000  # lines; the search is quadratic


class ConfigError(ValueError):
    """A mistake, and the keys that lead to it."""

    def __init__(self, message: str, *keys: Any) -> None:
        super().__init__(message)
        self.keys = keys

    def located(self, source: str, text: str) -> ValueError:
        line = _line_of(text, self.keys)
        dotted = ".".join(
            k if re.fullmatch(r"[\w-]+", k) else f'"{k}"' for k in map(str, self.keys)
        )
        place = ", ".join(filter(None, [source, f"line {line}" if line else "", dotted]))
        return ValueError(f"{place}: {self}" if place else str(self))


@contextmanager
def at(*keys: Any, among: Iterable[str] = ()) -> Iterator[None]:
    """Errors raised within belong to these keys, and to the first of `among` that they mention."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(str(error), *keys, *error.keys) from error
    except (ValueError, TypeError) as error:
        named = [word for word in re.findall(r"\w+", str(error)) if word in among]
        raise ConfigError(str(error), *keys, *named[:1]) from error


def validated(model: type[T], given: Mapping[str, Any]) -> T:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # A misspelt key also leaves one missing, so it is the one to report.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys, kind, table = first["loc"], first["type"], model
    for key in keys[:-1]:
        table = _table_in(table, str(key))
    if kind in ("extra_forbidden", "literal_error"):
        with at(*keys):
            require_known("key", keys[-1], table.model_fields)
            choices = get_args(table.model_fields[str(keys[-1])].annotation)
            require_known(str(keys[-1]), first["input"], choices)
    if kind == "value_error":
        raise ConfigError(str(first["ctx"]["error"]), *keys)
    if kind in ("missing", "too_short"):
        raise ConfigError("This must be given.", *keys)
    if keys[-1] in ("int", "float"):  # pydantic names each branch of `int | float`
        raise ConfigError(f"Must be a finite number; got {first['input']!r}.", *keys[:-1])
    wanted = re.sub(r"a valid dictionary.*", "a table", first["msg"]).replace("a valid", "an")
    wanted = wanted.replace("Input should", "Must").replace("an number", "a number")
    raise ConfigError(f"{wanted.replace('an string', 'text')}; got {first['input']!r}.", *keys)


def _table_in(model: type[BaseModel], key: str) -> Any:
    kind = model.model_fields[key].annotation if key in model.model_fields else None
    tables = [x for x in (kind, *get_args(kind)) if hasattr(x, "model_fields")]
    return tables[0] if tables else model


def _line_of(text: str, keys: tuple[Any, ...]) -> int | None:
    """The line by which the file has given these keys, or as many of them as it ever gives."""
    lines, line, deepest = text.splitlines(keepends=True)[:_LONGEST_SEARCHED], None, 0
    unfinished = 0
    for n in range(1, len(lines) + 1):
        unfinished += 1
        with suppress(tomllib.TOMLDecodeError):
            table, depth = tomllib.loads("".join(lines[:n])), 0
            while depth < len(keys) and isinstance(table, dict) and keys[depth] in table:
                table, depth = table[keys[depth]], depth + 1
            if depth > deepest:
                line, deepest = n - unfinished + 1, depth
            unfinished = 0
    return line
