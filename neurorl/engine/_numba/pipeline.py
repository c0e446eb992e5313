"""Compile a helper only as far as its caller needs.

numba optimises every function and generates its machine code, then does both again in each caller.
That is most of the wait, and loops that were unrolled too early can no longer be simplified.
"""

import copy
from functools import cache
from typing import Any

from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types import Type


class _Unfinished(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Small(_Unfinished):
    """Its loops are not unrolled or vectorised, which is most of the work of optimising."""

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if not function.is_declaration:
                function.attributes.add("optsize")
        super().add_ir_module(ir_module)


class _Compiler(Compiler):
    """Finds the type of each call once. numba would try every overload again at each sweep."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.typingctx = copy.copy(self.state.typingctx)
        resolve, known = context.resolve_function_type, {}

        def remembering(called: Any, args: Any, keywords: Any) -> Any:
            if keywords or not all(isinstance(kind, Type) for kind in args):
                return resolve(called, args, keywords)
            key = called, *args
            if key not in known:
                known[key] = resolve(called, args, keywords)
            return known[key]

        context.resolve_function_type = remembering
        return super().compile_extra(function)


class _HelperCompiler(_Compiler):
    """What this compiles can be called from compiled code alone."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx = self.state.targetctx.subtarget()
        flags = self.state.flags
        library = _Unfinished if flags.nrt or flags.forceinline else _Small
        self.state.library = library(context.codegen(), function.__qualname__)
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
        return njit(no_cfunc_wrapper=True, pipeline_class=_Compiler)(lambda x: helper(x))(1) == 2
    except Exception:
        return False


def entry_pipeline(*arguments: Any) -> Compiler:
    """A `pipeline_class` for functions that Python calls."""
    return (_Compiler if _shortcut_works() else Compiler)(*arguments)


def helper_pipeline(*arguments: Any) -> Compiler:
    """A `pipeline_class` for helpers. numba's own gives the same numbers, after a longer wait."""
    return (_HelperCompiler if _shortcut_works() else Compiler)(*arguments)
