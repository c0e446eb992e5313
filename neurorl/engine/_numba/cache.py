"""Keep compiled code on disk, under a digest of all that it was compiled from."""

import logging
from contextlib import suppress
from types import FunctionType
from typing import Any

from numba.core.caching import FunctionCache

from neurorl.engine.fingerprint import digest

log = logging.getLogger("neurorl")
_misses: list[str] = []


def take_misses() -> list[str]:
    """What was not on disk, and so had to be compiled, since the last call."""
    labels, _misses[:] = list(_misses), []
    return labels


class _Cache(FunctionCache):
    """One file for each digest and signature.

    Two processes that add to numba's own index at once can be handed each other's code.
    """

    _cache_file: Any

    def __init__(self, function: FunctionType, label: str) -> None:
        super().__init__(function)
        self._label, self._key = label, function.__qualname__
        self._use_file(self._key)

    def _use_file(self, key: str) -> None:
        self._cache_file = type(self._cache_file)(self._cache_path, f"kernel-{key}", key)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        key = digest(self._key, str(signature), codegen.magic_tuple())
        self._use_file(key)
        return key

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            result = super().load_overload(signature, context)
        except Exception:  # a damaged file can raise anything as it is unpickled
            result = None
            with suppress(OSError):
                self.flush()
        if result is None:
            _misses.append(self._label)
            log.info("Compiling %s (once; later runs reuse it)", self._label)
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # a full disk or a damaged index costs time, not results
            super().save_overload(signature, result)


def keep_on_disk(dispatcher: Any, label: str) -> None:
    """If this numba can take our cache. Otherwise it compiles in each process, as by default."""
    if hasattr(FunctionCache, "_index_key"):
        with suppress(AttributeError, TypeError, RuntimeError):  # the last: no writable folder
            dispatcher._cache = _Cache(dispatcher.py_func, label)
