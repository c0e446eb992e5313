"""Where a command's work runs: on this machine's threads, or on a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

Jobs = Annotated[int, typer.Option("--jobs", metavar="N", help="Cores to use; -1 is all of them.")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://HOST:8786."),
]


@contextmanager
def workers(n_jobs: int, scheduler: str | None) -> Iterator[int]:
    """Send joblib's work to the scheduler, if there is one. Gives the `n_jobs` to pass on."""
    if n_jobs < 1 and n_jobs != -1:
        raise ValueError(f"--jobs must be at least 1, or -1 for all cores; got {n_jobs}.")
    if scheduler is None:
        yield n_jobs
        return
    from joblib import parallel_config

    from neurorl._checks import import_extra

    distributed = import_extra("distributed", "cluster")
    from joblib._dask import DaskDistributedBackend

    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Start one with "
            "`dask scheduler`, and give --scheduler the address that it prints."
        ) from error

    class Growing(DaskDistributedBackend):
        """With one thread in the cluster joblib would work here, and never see others join."""

        def effective_n_jobs(self, n_jobs: int | None) -> int:
            return max(super().effective_n_jobs(n_jobs), 2)

    with client:
        if not client.nthreads():  # they may be waiting in a batch queue
            logging.getLogger("neurorl").info("Waiting for a worker to join %s", scheduler)
            client.wait_for_workers(1)
        with parallel_config(backend=Growing(client=client)):
            yield -1
