"""Compile a helper only as far as its caller needs.

numba optimises every function and generates its machine code, then does both again in each caller.
That is most of the wait, and loops that were unrolled too early can no longer be simplified.
"""

from functools import cache
from typing import Any

from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unfinished(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(Compiler):
    """What this compiles can be called from compiled code alone."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx = self.state.targetctx.subtarget()
        self.state.library = _Unfinished(context.codegen(), function.__qualname__)
        # numba wants a built-in function of its own for each, though only as a key.
        context.get_executable = lambda *_: object().__sizeof__
        return super().compile_extra(function)


@cache
def _shortcut_works() -> bool:
    """It overrides numba's internals, so try it on a small function first."""
    try:
        helper = njit(
            no_cpython_wrapper=True, no_cfunc_wrapper=True, pipeline_class=_HelperCompiler
        )(lambda x: x + 1)
        return njit(no_cfunc_wrapper=True)(lambda x: helper(x))(1) == 2
    except Exception:
        return False


def helper_pipeline(*arguments: Any) -> Compiler:
    """A `pipeline_class` for helpers. numba's own gives the same numbers, after a longer wait."""
    return (_HelperCompiler if _shortcut_works() else Compiler)(*arguments)
