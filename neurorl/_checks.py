"""What every layer shares: the wording of errors, missing extras, and one parallel map.

An error says what arrived, what was expected and what to do.
"""

import difflib
import importlib
import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from numbers import Integral, Real
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

T = TypeVar("T")
R = TypeVar("R")
Label: TypeAlias = Hashable  # of a subject, a state, a model or a task: text or a number
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
SOURCE = ["file", "line"]  # the index of a table that still knows where its rows came from


def listing(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def natural_order(label: object) -> tuple[Any, ...]:
    """A key by which "m10" follows "m9"."""
    if isinstance(label, Real):
        return 0, label
    parts = re.split(r"(\d+)", str(label))
    return 1, [int(part) if k % 2 else part.lower() for k, part in enumerate(parts)], str(label)


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """One name, or several without repeats."""
    return (
        [names] if isinstance(names, str) else list(dict.fromkeys(() if names is None else names))
    )


def suggestion(name: object, known: Iterable[object]) -> str:
    spellings = {str(item).lower(): item for item in known}
    nearest = difflib.get_close_matches(str(name).lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def require_known(kind: str, name: T, known: Iterable[object]) -> T:
    known = list(known)
    if name not in known:
        choices = f"Choose from: {listing(known, 30)}." if known else "There are none."
        raise ValueError(f"Unknown {kind} {name!r}.{suggestion(name, known)} {choices}")
    return name


def require_count(name: str, number: object, least: int = 1, most: int | None = None) -> int:
    if not isinstance(number, Integral) or int(number) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {number!r}.")
    if most is not None and int(number) > most:
        raise ValueError(f"{name} must be at most {most:,}; got {number:,}.")
    return int(number)


def source_of(table: pd.DataFrame | pd.Series) -> str:
    """A prefix that names the table's files, if it knows them."""
    if list(table.index.names) != SOURCE or table.empty:
        return ""
    return listing(table.index.unique("file"), 3) + ": "


def rows_of(table: pd.DataFrame | pd.Series, which: ArrayLike) -> str:
    """Name some rows: by file and line where known, else by the table's index."""
    index = table.index[np.asarray(which)]
    plural = "s" if len(index) > 1 else ""
    if list(index.names) != SOURCE:
        return f"row{plural} {listing(index)}"
    files = index.get_level_values("file")
    lines = index.get_level_values("line")[files == files[0]]
    elsewhere = f", and {len(index) - len(lines)} in other files" if len(lines) < len(index) else ""
    return f"line{plural} {listing(lines)} of {files[0]}{elsewhere}"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}. In your copy of neurorl, run: pip install '.[{extra}]'"
        ) from error


def parallel_map(
    work: Callable[[Sequence[T]], list[R]],
    items: Sequence[T],
    n_jobs: int | None,
    label: str,
    batch_size: int | None = None,
    prefer: str = "threads",
    on_result: Callable[[T, R], None] | None = None,
) -> list[R]:
    """Apply `work` to batches of items through joblib, and give the results in the items' order.

    A batch shares the cost of setting up; by default each worker gets a few. `on_result` is called
    in this thread as soon as a batch is done. A terminal shows the progress of anything slow.
    """
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend
    from tqdm import tqdm

    size = batch_size or even_batches(len(items), n_jobs, per_worker=8 if len(items) > 64 else 2)
    # Bound, not passed: Dask would keep an argument on one worker, and lose it with that worker.
    calls = (
        delayed(partial(_numbered, work, first, items[first : first + size]))()
        for first in range(0, len(items), size)
    )
    results: dict[int, R] = {}
    with tqdm(total=len(items), desc=label, disable=None, delay=0.5, leave=False) as bar:
        # A cluster gets all the work at once, or workers that join later would find none.
        ahead = "all" if hasattr(get_active_backend()[0], "client") else "2 * n_jobs"
        workers = Parallel(
            n_jobs, prefer=prefer, return_as="generator_unordered", pre_dispatch=ahead
        )
        for batch in workers(calls) if len(items) else ():
            results.update(batch)
            bar.update(len(batch))
            if on_result:
                for k, result in batch.items():
                    on_result(items[k], result)
    return [results[k] for k in range(len(items))]


def even_batches(n_items: int, n_jobs: int | None, per_worker: int = 1) -> int:
    """The size of batch that gives each worker so many."""
    from joblib import effective_n_jobs

    return max(math.ceil(n_items / (per_worker * effective_n_jobs(n_jobs))), 1)


def _numbered(
    work: Callable[[Sequence[T]], list[R]], first: int, batch: Sequence[T]
) -> dict[int, R]:
    return dict(enumerate(work(batch), first))
