from typing import NamedTuple

import numpy as np

from neurorl.experiments.trainee import Trainee


class Outcome(NamedTuple):
    """Of one run; or of several, with one more axis in front."""

    training: np.ndarray  # the mean return of all training episodes
    evaluation: np.ndarray  # after training
    diverged: np.ndarray
    n_steps: np.ndarray
    curve: np.ndarray  # at each point, of the kind that is scored
    values: np.ndarray  # ranges x points for a population, else ranges x 1

    @classmethod
    def of(
        cls, members: list[Trainee], best: Trainee, exams: list[float], values: list[list[float]]
    ) -> "Outcome":
        """`exams` holds the best member's evaluation at each point before the last."""
        totals, counts = np.sum([(x.totals, x.counts) for x in members], axis=0)
        final, (filled,) = best.examine(), np.nonzero(counts)
        if best.design.score == "evaluation":
            curve = np.array([*exams, final])
        else:
            # Where no episode ended, the one in progress stands in.
            source = filled[np.searchsorted(filled[:-1], np.arange(len(best.points)))]
            curve = totals[source] / counts[source]
        training = totals.sum() / counts.sum() if len(filled) else np.nan
        found = training, final, best.has_diverged(), sum(x.n_steps for x in members), curve
        return cls._make(map(np.asarray, (*found, np.transpose(values))))

    @classmethod
    def stack(cls, runs: list["Outcome"]) -> "Outcome":
        return cls._make(map(np.array, zip(*runs, strict=True)))

    @classmethod
    def join(cls, batches: list["Outcome"]) -> "Outcome":
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))
