"""Put training logs of unequal length or spacing on one grid of steps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neurorl._checks import Label

MAX_POINTS = 500


class Log(NamedTuple):
    run: Label
    steps: np.ndarray
    scores: np.ndarray

    def at(self, steps: np.ndarray) -> np.ndarray:
        return np.interp(steps, self.steps, self.scores)

    def mean_between(self, first: float, last: float) -> float:
        if first == last:
            return float(self.at(np.array(last)))
        steps = np.unique(self.steps.clip(first, last))
        return float(np.trapezoid(self.at(steps), steps) / (last - first))


class Curves(NamedTuple):
    """One task's learning curves."""

    steps: np.ndarray
    scores: dict[Label, np.ndarray]  # by name: runs x steps
    lost: float = 0.0  # the share of the longest log that lies past the grid's end
    why_lost: str = ""


def on_one_grid(task: Label, logs: Mapping[Label, Sequence[Log]]) -> Curves:
    """Interpolate over the steps that every run covers, so that all have had the same budget."""
    every = [(f"run {log.run} of {name}", log.steps) for name in logs for log in logs[name]]
    latest, first = max(((run, steps[0]) for run, steps in every), key=lambda x: x[1])
    shortest, last = min(((run, steps[-1]) for run, steps in every), key=lambda x: x[1])
    if first > last:
        raise ValueError(
            f"On task {task}, {shortest} ends at step {last:,.10g}, before {latest} starts at "
            f"{first:,.10g}. Log every run over the same steps, or give final scores without steps."
        )
    logged = np.unique(np.concatenate([steps for _, steps in every]))
    grid = logged[(logged >= first) & (logged <= last)]
    if len(grid) > MAX_POINTS:
        grid = np.unique(grid[np.searchsorted(grid, np.linspace(first, last, MAX_POINTS))])
    cut_short = (
        f"On task {task}, {shortest} ends at step {last:,.10g} while others go on to "
        f"{logged[-1]:,.10g}, so all are compared up to step {last:,.10g}."
    )
    scores = {name: np.array([log.at(grid) for log in logs[name]]) for name in logs}
    return Curves(grid, scores, (logged[-1] - last) / (logged[-1] - logged[0] or 1), cut_short)
