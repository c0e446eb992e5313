"""Compile plain Python functions with the helpers that they call, and keep the result on disk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.extending import overload

from neurorl.engine import fingerprint as fp
from neurorl.engine.bundle import KERNEL
from neurorl.engine.pipeline import HelperCompiler

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger("neurorl")

_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Counting references to the tables would cost more than the update itself.
_INLINED = {**_COMMON, "forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
_ALLOCATING = {**_COMMON, "no_cpython_wrapper": True, "fastmath": {"reassoc", "contract"}}
_helpers: dict[str, Any] = {}


def unchecked(function: F) -> F:
    """Mark a function whose indices the engine has validated. All others check their bounds."""
    function.unchecked = True  # type: ignore[attr-defined]
    return function


def by_type(choose: Callable[..., Any]) -> Any:
    """A compiled function whose body `choose` picks from the types of its arguments."""
    name = choose.__name__  # fingerprints read the stub's closure, and a function's repr varies

    def stub(*args: Any) -> Any:
        raise TypeError(f"{name} works only inside a rule or a task")

    overload(stub, jit_options=_INLINED, strict=False)(choose)
    stub.__name__, stub.__qualname__ = choose.__name__, choose.__qualname__
    stub.__module__ = choose.__module__  # so that it reaches a worker by name
    stub.__doc__, stub.primitive = choose.__doc__, True  # type: ignore[attr-defined]
    return stub


def extend(target: Any) -> Any:
    """Teach compiled code a further meaning of `target`, such as an operator."""
    return overload(target, jit_options={**_INLINED, "boundscheck": True}, strict=False)


class _Cache(FunctionCache):
    """One file for each digest and signature.

    numba's own index would miss edits to helpers, and two processes that add to it at once can be
    handed each other's code.
    """

    def __init__(self, function: FunctionType, label: str) -> None:
        super().__init__(function)
        self._label, self._key = label, function.__qualname__

    def _index_key(self, signature: Any, codegen: Any) -> str:
        key = fp.digest(self._key, str(signature), codegen.magic_tuple())
        self._cache_file = IndexDataCacheFile(self._cache_path, f"kernel-{key}", key)
        return key

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = super().load_overload(signature, context)
        if found is None:
            log.info("Compiling %s (once; later runs reuse it)", self._label)
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk costs time, not results
            super().save_overload(signature, result)


def _bind(thing: Any, names: list[str], options: dict[str, Any], callers: tuple[Any, ...]) -> Any:
    """What compiled code should see in place of `thing`."""
    if function := fp.plain_function(thing):
        if function in callers:
            raise ValueError(f"{function.__name__} calls itself; write it as a loop")
        key = fp.digest(fp.Fingerprint(function).digest, options is _INLINED)
        if key not in _helpers:
            checked = not hasattr(function, "unchecked") and options is _INLINED
            _helpers[key] = njit(**options, boundscheck=checked, pipeline_class=HelperCompiler)(
                _clone(function, key, options, callers)
            )
        return _helpers[key]
    home = getattr(thing, "__name__", "") if isinstance(thing, ModuleType) else ""
    if home in ("random", "numpy.random") or (home == "numpy" and "random" in names):
        raise ValueError(
            "No seed would govern these random numbers. Call neurorl.uniform, normal or integer "
            "on m.rng in a rule, or on t.rng in a task."
        )
    if fp.is_own_module(thing) and thing not in callers[-1:]:
        module = ModuleType(thing.__name__)
        for name, found in fp.attributes(thing, names).items():
            if found not in callers if isinstance(found, ModuleType) else True:
                setattr(module, name, _bind(found, names, options, (*callers, thing)))
        return module
    return thing.copy() if isinstance(thing, np.ndarray) else thing


def _clone(
    function: FunctionType, key: str, options: dict[str, Any], callers: tuple[Any, ...] = ()
) -> FunctionType:
    code, names = function.__code__, fp.names_in(function.__code__)
    bound = {
        name: _bind(found, names, options, (*callers, function))
        for name, found in fp.references(function).items()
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
    dispatcher = njit(**options, nogil=True, no_cfunc_wrapper=True, error_model="numpy")(clone)
    with suppress(RuntimeError):  # raised where no folder is writable
        dispatcher._cache = _Cache(clone, label)
    return dispatcher


class Kernel:
    """A compiled function of (a bundle's address, int, int); `call` reaches it at `.address`."""

    def __init__(self, function: Callable[[int, int, int], int], label: str) -> None:
        with global_compiler_lock:
            self.run = _entry_point(function, label, _INLINED, _nrt=False)
            try:
                self.run.compile(KERNEL)
            except NumbaError as error:
                raise ValueError(
                    f"Cannot compile {label}. It may use numbers, `math`, loops, plain helper "
                    "functions and single entries of its declared arrays; it cannot make lists "
                    "or arrays, and `learn` returns `prediction, rpe`. "
                    f"numba says:\n{_cause(error)}"
                ) from error
            self.run.disable_compile()
            result = self.run.overloads[KERNEL.args]
            self.address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _cause(error: Exception) -> str:
    """The innermost of numba's nested messages, and the line that it points at."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("Failed in")]
    place = next((i for i, line in enumerate(lines) if line.startswith('File "')), len(lines))
    return "\n".join(line[:200] for line in [*lines[: min(place, 3)], *lines[place : place + 4]])


def compiled(label: str) -> Callable[[F], F]:
    """Compile a function of arrays on its first call. It and its helpers may allocate.

    Bounds are not checked, and sums may be reordered so that they vectorise.
    """

    def decorate(function: F) -> F:
        @cache
        def dispatcher() -> Any:
            with global_compiler_lock:
                return _entry_point(function, label, _ALLOCATING, fastmath=_ALLOCATING["fastmath"])

        return cast(F, wraps(function)(lambda *args: dispatcher()(*args)))

    return decorate
