from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurorl._checks import Label, require_count
from neurorl.engine import Column, Task, Trial, Variables, uniform
from neurorl.engine._numba.compiler import unchecked
from neurorl.tasks.episodic import Episodic


class Continuous(Episodic):
    """The base of tasks whose state is a few numbers, which they keep in `t.observation`.

    Their one state, 0, stands for them all. The table has the observation before each step.
    """

    def __init__(self, bounds: ArrayLike, actions: Sequence[Label], max_steps: int) -> None:
        super().__init__(1, actions, require_count("max_steps", max_steps))
        self.bounds = np.array(bounds, float)
        self.columns = {
            "observation": Column(size=self.n_dimensions),
            "choice": Column(actions),
            "reward": Column(),
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        return self


def spans(**constants: ArrayLike) -> np.ndarray:
    """The low and high of each physical constant, given as one number or as [low, high]."""
    rows = []
    for name, given in constants.items():
        ends = np.asarray(given)
        is_numeric = ends.shape in [(), (2,)] and ends.dtype.kind in "iuf"
        if not (is_numeric and np.isfinite(ends).all() and (ends >= 0).all()):
            raise ValueError(f"{name} must be a number from 0 up, or [low, high]; got {given!r}.")
        rows.append((ends.min(), ends.max()))
    return np.array(rows, float)


def require_positive(**constants: ArrayLike) -> None:
    for name, (low, _) in zip(constants, spans(**constants), strict=True):
        if low == 0:
            raise ValueError(f"{name} must be above 0; got {constants[name]!r}.")


@unchecked
def start_at_rest(t: Variables) -> None:
    """Zero the observation. A session's first trial also draws `t.constants` from `t.spans`."""
    for k in range(len(t.constants) if t.now.trial == 0 else 0):
        t.constants[k] = t.spans[k, 0] + uniform(t.rng) * (t.spans[k, 1] - t.spans[k, 0])
    for k in range(len(t.observation)):
        t.observation[k] = 0.0


@unchecked
def write_row(t: Variables, trial: Trial) -> None:
    for k in range(len(trial.observation)):
        trial.observation[k] = t.observation[k]


def clip(x: float, limit: float) -> float:
    return min(max(x, -limit), limit)
