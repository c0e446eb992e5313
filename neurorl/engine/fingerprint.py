"""A digest of everything that decides what a function compiles to.

It reads bytecode, not files, so it also holds for a rule typed into a notebook. It follows helpers,
constants, closures, defaults and the attributes of modules.
"""

import dis
import hashlib
import inspect
import re
import sys
from enum import EnumMeta
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

# numba has its own versions of these packages' functions.
_LIBRARIES = {"builtins", "cmath", "math", "numba", "numpy", "operator", "_operator", "random"}


_RULE_HELPERS = {"neurorl.engine.updates", "neurorl.engine.rng"}


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def engine_digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return digest(sources, sys.version, numba.__version__, np.__version__)


def plain_function(thing: Any) -> FunctionType | None:
    """The Python function behind `thing`, if it is one for us to compile."""
    if is_jitted(thing):
        thing = thing.py_func
    if isinstance(thing, FunctionType) and not hasattr(thing, "primitive"):
        return None if str(thing.__module__).partition(".")[0] in _LIBRARIES else thing
    return None


def is_own_module(thing: Any) -> bool:
    return isinstance(thing, ModuleType) and thing.__name__.partition(".")[0] not in _LIBRARIES


@cache
def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that the code mentions."""
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in names_in(c)]
    return sorted({*code.co_names, *inner})


@cache
def _globals_in(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in _globals_in(c)]
    loaded = [x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"]
    return sorted({*loaded, *inner})


@cache
def reads_in(code: CodeType) -> frozenset[tuple[str, str]]:
    """Each (variable, attribute) that the code reads, such as ("p", "alpha")."""
    reads = {x for inner in code.co_consts if isinstance(inner, CodeType) for x in reads_in(inner)}
    steps = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    for first, second in pairwise(steps):
        if second.opname == "LOAD_ATTR" and re.search("LOAD_(FAST|DEREF)", first.opname):
            # Some instructions handle two variables, and the second is the one loaded last.
            variable = first.argval[-1] if isinstance(first.argval, tuple) else first.argval
            reads.add((variable, second.argval))
    return frozenset(reads)


@cache
def _assigns(code: CodeType) -> bool:
    inner = (_assigns(x) for x in code.co_consts if isinstance(x, CodeType))
    return any(x.opname == "STORE_SUBSCR" for x in dis.get_instructions(code)) or any(inner)


def references(function: FunctionType) -> dict[str, Any]:
    """The globals and enclosed variables that the function can read."""
    code, scope = function.__code__, function.__globals__
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    used = {name: scope[name] for name in _globals_in(code) if name in scope}
    return used | dict(zip(code.co_freevars, enclosed, strict=True))


def attributes(module: ModuleType, names: list[str]) -> dict[str, Any]:
    listed = set(dir(module))
    return {name: getattr(module, name) for name in names if name in listed}


class Fingerprint:
    """The `digest` of some functions, and what they and the functions that they call do.

    `names` is all that they mention. `reads` is their own reads of attributes, and `helper_reads`
    those of the engine's helpers. `assigns` says whether they write to arrays themselves.
    """

    def __init__(self, *functions: Any) -> None:
        self.names: set[str] = set()
        self.reads: set[tuple[str, str]] = set()
        self.helper_reads: set[tuple[str, str]] = set()
        self.assigns = False
        self._seen: dict[Any, int] = {}
        self.digest = digest([self._describe(function, []) for function in functions])

    def _describe(self, thing: Any, names: list[str]) -> Any:
        if function := plain_function(thing):
            if function.__module__ in _RULE_HELPERS:  # `engine_digest` covers these
                names_reached, reads_reached = _reached(function)
                self.names |= names_reached
                self.helper_reads |= reads_reached
                return function.__module__, function.__qualname__
            return self._describe_function(function)
        if is_own_module(thing):
            if self._is_repeat((thing, *names)):
                return thing.__name__
            return {k: self._describe(v, names) for k, v in attributes(thing, names).items()}
        if isinstance(thing, CodeType):
            shape = thing.co_argcount, thing.co_varnames, thing.co_freevars, thing.co_names
            return thing.co_code, shape, self._describe(thing.co_consts, names)
        if isinstance(thing, np.ndarray | np.generic):
            return str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
        if isinstance(thing, tuple | list):
            return getattr(thing, "_fields", ()), [self._describe(item, names) for item in thing]
        if isinstance(thing, frozenset):
            return sorted(map(repr, thing))
        if isinstance(thing, EnumMeta):
            return repr(dict(thing.__members__))
        if isinstance(thing, type):
            declared = getattr(thing, "_fields", ()), getattr(thing, "_field_defaults", ())
            return thing.__module__, thing.__qualname__, declared
        if isinstance(thing, ModuleType):
            return thing.__name__
        if callable(thing):
            return self._describe_compiled(thing)
        return repr(thing)

    def _describe_function(self, function: FunctionType) -> Any:
        if self._is_repeat(function):
            return self._seen[function]
        names = names_in(function.__code__)
        self.names.update(names)
        self.reads |= reads_in(function.__code__)
        self.assigns |= _assigns(function.__code__)
        parts = function.__code__, function.__defaults__, [*references(function).items()]
        return self._describe(parts, names), sorted(vars(function).keys() & {"unchecked"})

    def _describe_compiled(self, thing: Any) -> Any:
        """Libraries and the engine go by name. Anything else goes by identity: never stale."""
        source = inspect.unwrap(thing)
        home = getattr(source, "__module__", None) or type(source).__module__
        if home.partition(".")[0] in _LIBRARIES or home.startswith("neurorl.engine"):
            enclosed = [repr(c.cell_contents) for c in getattr(source, "__closure__", None) or ()]
            return home, getattr(source, "__qualname__", repr(source)), enclosed
        return id(thing), _PROCESS

    def _is_repeat(self, key: Any) -> bool:
        repeat = key in self._seen
        self._seen.setdefault(key, len(self._seen))
        return repeat


_remembered = cache(Fingerprint)


def fingerprint_of(*hooks: Any) -> Fingerprint:
    """A user's functions may read constants that have changed since the last call; ours cannot."""
    if all(hook is None or hook.__module__.startswith("neurorl.") for hook in hooks):
        return _remembered(*hooks)
    return Fingerprint(*hooks)


@cache
def _reached(helper: FunctionType) -> tuple[set[str], set[tuple[str, str]]]:
    code, called = helper.__code__, Fingerprint(*references(helper).values())
    return {*names_in(code), *called.names}, {*reads_in(code), *called.reads, *called.helper_reads}


_PROCESS = np.random.SeedSequence().entropy
