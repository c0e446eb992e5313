"""Optional dependencies, imported on use."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}. In your copy of neurorl, run: pip install '.[{extra}]'"
        ) from error
