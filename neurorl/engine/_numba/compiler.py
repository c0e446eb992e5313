"""Compile plain Python functions with the helpers that they call, and keep the result on disk."""

import inspect
import operator
import random
import re
from collections.abc import Callable
from functools import cache, wraps
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, TypingError
from numba.core.rewrites import Rewrite, register_rewrite
from numba.extending import overload

from neurorl.engine import fingerprint as fp
from neurorl.engine._numba.bundle import KERNEL
from neurorl.engine._numba.cache import keep_on_disk
from neurorl.engine._numba.pipeline import entry_pipeline, helper_pipeline

F = TypeVar("F", bound=Callable[..., Any])

_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Counting references to the tables would cost more than the update itself.
_INLINED = {**_COMMON, "forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
_FASTMATH = {"reassoc", "contract"}
_ALLOCATING = {**_COMMON, "no_cpython_wrapper": True, "fastmath": _FASTMATH}
_IN_PLACE = {**_ALLOCATING, "_nrt": False}
_helpers: dict[str, Any] = {}


def unchecked(function: F) -> F:
    """Mark a function whose indices the engine has validated. All others check their bounds."""
    function.unchecked = True  # type: ignore[attr-defined]
    return function


def by_type(choose: Callable[..., Any], checked: bool = False) -> Any:
    """A compiled function whose body `choose` picks from the types of its arguments."""
    name = choose.__name__  # fingerprints read the stub's closure, and a function's repr varies

    def stub(*args: Any) -> Any:
        raise TypeError(f"{name} works only inside a rule or a task")

    overload(stub, jit_options={**_INLINED, "boundscheck": checked}, strict=False)(choose)
    stub.__name__, stub.__qualname__ = choose.__name__, choose.__qualname__
    stub.__module__ = choose.__module__  # so that it reaches a worker by name
    stub.__signature__ = inspect.signature(choose)  # type: ignore[attr-defined]
    stub.__doc__, stub.primitive = choose.__doc__, True  # type: ignore[attr-defined]
    return stub


def by_type_checked(choose: Callable[..., Any]) -> Any:
    """As `by_type`, for a body that must check its indices."""
    return by_type(choose, checked=True)


def extend(target: Any) -> Any:
    """Teach compiled code a further meaning of `target`, such as an operator."""
    return overload(target, jit_options={**_INLINED, "boundscheck": True}, strict=False)


def only_increments(message: str) -> Callable[[F], F]:
    """Refuse any store but `+=` and `-=` through an index whose type the decorated test accepts."""

    def decorate(applies_to: F) -> F:
        @register_rewrite("after-inference")
        class Check(Rewrite):
            def match(self, function: Any, block: Any, kinds: Any, calls: Any) -> bool:
                for store in block.find_insts(ir.SetItem):
                    if applies_to(kinds[store.index.name]):
                        source = block.find_variable_assignment(store.value.name)
                        operation = getattr(getattr(source, "value", None), "fn", None)
                        if operation not in (operator.iadd, operator.isub):
                            raise TypingError(message, store.loc)
                return False

        return applies_to

    return decorate


def _is_unseeded(thing: object, names: list[str]) -> bool:
    """Is it Python's or NumPy's module of random numbers, or a function or generator from one?"""
    if isinstance(thing, ModuleType):
        home = thing.__name__
        return home in ("random", "numpy.random") or (home == "numpy" and "random" in names)
    generators = random.Random, np.random.RandomState, np.random.Generator
    from_numpy = str(getattr(thing, "__module__", "")).startswith("numpy.random")
    return from_numpy or isinstance(getattr(thing, "__self__", thing), generators)


def _bind(thing: Any, names: list[str], options: dict[str, Any], callers: tuple[Any, ...]) -> Any:
    """What compiled code should see in place of `thing`."""
    if function := fp.plain_function(thing):
        if function in callers:
            raise ValueError(f"{function.__name__} calls itself; write it as a loop")
        key = fp.digest(fp.Fingerprint(function).digest, options is _INLINED, options.get("_nrt"))
        if key not in _helpers:
            is_ours = str(function.__module__).startswith("neurorl.")
            checked = not hasattr(function, "unchecked") and (options is _INLINED or not is_ours)
            _helpers[key] = njit(**options, boundscheck=checked, pipeline_class=helper_pipeline)(
                _clone(function, key, options, callers)
            )
        return _helpers[key]
    if _is_unseeded(thing, names):
        raise ValueError(
            "No seed would govern these random numbers. Call neurorl.uniform, normal or integer "
            "on m.rng in a rule, or on t.rng in a task."
        )
    if fp.is_own_module(thing) and thing not in callers[-1:]:
        module = ModuleType(thing.__name__)
        for name, attribute in fp.attributes(thing, names).items():
            if attribute not in callers if isinstance(attribute, ModuleType) else True:
                setattr(module, name, _bind(attribute, names, options, (*callers, thing)))
        return module
    return thing.copy() if isinstance(thing, np.ndarray) else thing


def _clone(
    function: FunctionType, key: str, options: dict[str, Any], callers: tuple[Any, ...] = ()
) -> FunctionType:
    code, names = function.__code__, fp.names_in(function.__code__)
    bound = {
        name: _bind(reference, names, options, (*callers, function))
        for name, reference in fp.references(function).items()
    }
    cells = tuple(CellType(bound[name]) for name in code.co_freevars)
    scope = {"__name__": __name__, "__builtins__": __builtins__, **bound}
    clone = FunctionType(code, scope, function.__name__, function.__defaults__, cells)
    # The linker goes by name, so two rules must never share one.
    clone.__qualname__ = f"{function.__name__}_{key}"
    return clone


def _entry_point(function: Any, label: str, helpers: dict[str, Any], **options: Any) -> Any:
    key = fp.digest(fp.engine_digest(), fp.Fingerprint(function).digest)
    clone = _clone(function, key, helpers)
    dispatcher = njit(**options, **_COMMON, nogil=True, pipeline_class=entry_pipeline)(clone)
    keep_on_disk(dispatcher, label)
    return dispatcher


class Kernel:
    """A compiled function of (a bundle's address, int, int); `call` reaches it at `.address`.

    One that `allocates` may make arrays, and its sums may be reordered so that they vectorise.
    """

    def __init__(
        self, function: Callable[[int, int, int], int], label: str, allocates: bool = False
    ) -> None:
        with global_compiler_lock:
            if allocates:
                self.run = _entry_point(function, label, _ALLOCATING, fastmath=_FASTMATH)
            else:
                self.run = _entry_point(function, label, _INLINED, _nrt=False)
            try:
                self.run.compile(KERNEL)
            except NumbaError as error:
                raise ValueError(f"Cannot compile {label}. {_cause(error)}") from None
            self.run.disable_compile()
            result = self.run.overloads[KERNEL.args]
            self.address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _cause(error: Exception) -> str:
    """The innermost of numba's nested messages, and the line that it points at."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("Failed in")]
    place = next((i for i, line in enumerate(lines) if line.startswith('File "')), len(lines))
    where = [line[:200] for line in lines[place : place + 4]]
    if unknown := re.search(r"Unknown attribute '(\w+)' of type (\w+)\(", str(error)):
        name, owner = unknown.groups()
        return "\n".join([f"A {owner} has no {name!r}; see help(nrl.Learner).", *where])
    advice = (
        "A rule may use numbers, `math`, loops, plain helper functions and single entries of its "
        "declared arrays; it cannot make lists or arrays, and `learn` returns `prediction, rpe`."
    )
    return "\n".join([*(line[:200] for line in lines[: min(place, 3)]), *where, advice])


def compiled(label: str, allocates: bool = True) -> Callable[[F], F]:
    """Compile a function of arrays on its first call.

    Bounds are not checked, and sums may be reordered so that they vectorise. One that neither
    `allocates` nor returns arrays compiles sooner.
    """
    helpers = _ALLOCATING if allocates else _IN_PLACE

    def decorate(function: F) -> F:
        @cache
        def dispatcher() -> Any:
            with global_compiler_lock:
                return _entry_point(function, label, helpers, fastmath=_FASTMATH, _nrt=allocates)

        return cast(F, wraps(function)(lambda *args: dispatcher()(*args)))

    return decorate
