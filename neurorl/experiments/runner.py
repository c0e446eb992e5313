"""Spread jobs through joblib, keep what is finished, and score it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from neurorl.experiments.job import Job
from neurorl.experiments.outcome import Outcome
from neurorl.experiments.store import Store
from neurorl.experiments.trainee import DIVERGED
from neurorl.tasks.stepped import Stepped


class Runner(NamedTuple):
    store: Store
    n_jobs: int | None
    floors: dict[str, float]  # by task: the random policy's return

    def perform(self, jobs: Sequence[Job], label: str) -> list[Outcome]:
        batches = [job.batches() for job in jobs]
        every = {batch.key: batch for parts in batches for batch in parts}
        done = {key: found for key in every if (found := self.store.load(key))}
        left = [batch for key, batch in every.items() if key not in done]
        # Bound, not passed: Dask would keep an argument on one worker, and lose it with that one.
        calls = (delayed(partial(_perform, batch))() for batch in left)
        holds_the_gil = any(isinstance(batch.arena.task, Stepped) for batch in left)
        prefer = "processes" if holds_the_gil else "threads"
        n_runs = sum(len(batch.runs) for batch in left)
        with tqdm(None, label, n_runs, unit=" runs", disable=None, delay=0.5, leave=False) as bar:
            spread = Parallel(self.n_jobs, prefer=prefer, return_as="generator_unordered")
            for key, outcome in spread(calls) if left else ():
                self.store.save(key, outcome)
                done[key] = outcome
                bar.update(len(outcome.training))
        return [Outcome.join([done[batch.key] for batch in parts]) for parts in batches]

    def scores(self, job: Job, outcome: Outcome) -> np.ndarray:
        return self.capped(job, outcome.diverged, getattr(outcome, job.design.score))

    def capped(self, job: Job, diverged: np.ndarray, earned: np.ndarray) -> np.ndarray:
        """A diverged run scores what it earned or what chance earns, whichever is less."""
        chance = self.floors[job.arena.name]
        capped = np.where(diverged, np.minimum(earned, chance), earned)
        # Errors, unlike returns, can themselves blow up.
        return np.where(abs(capped) < DIVERGED, capped, chance)


def _perform(batch: Job) -> tuple[str, Outcome]:
    return batch.key, batch.perform()
