"""Spread independent jobs through joblib, whose backend is the caller's to choose."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm


def spread(
    work: Callable[[Sequence[Any]], list[Any]],
    items: Sequence[Any],
    n_jobs: int | None,
    label: str,
    batches_per_worker: int = 8,
) -> list[Any]:
    """Apply `work` to batches of items, and return its results in the items' order.

    A batch shares the cost of setting up. A terminal shows the progress of anything slow.
    """
    size = -(-len(items) // (batches_per_worker * effective_n_jobs(n_jobs))) or 1
    # Bound, not passed: Dask would keep an argument on one worker, and lose it with that worker.
    batches = (delayed(partial(work, items[k : k + size]))() for k in range(0, len(items), size))
    results: list[Any] = []
    with tqdm(total=len(items), desc=label, disable=None, delay=0.5, leave=False) as bar:
        for batch in Parallel(n_jobs, prefer="threads", return_as="generator")(batches):
            results += batch
            bar.update(len(batch))
    return results
