from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurorl.api.display import as_html
from neurorl.engine import Learner, Task
from neurorl.engine.rollout import Played
from neurorl.tasks.tables import steps_table, trial_columns


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """Synthetic subjects. Its tables are built when first used."""

    task: Task
    learner: Learner
    params: pd.DataFrame  # the values given, with a row for each subject
    memory: list[dict[str, np.ndarray]]  # each subject's arrays after its last trial
    shape: tuple[int, int, int]  # subjects, sessions, trials
    episodes: tuple[np.ndarray, np.ndarray]  # each trial's return and length
    kept: Played | None

    @property
    def played(self) -> Played:
        if self.kept is None:
            raise ValueError("This simulation ran with keep_steps=False, so it has only .returns.")
        return self.kept

    def _numbering(self) -> dict[str, np.ndarray]:
        numbers = np.indices(self.shape).reshape(3, -1)
        numbers += 1
        return dict(zip(("subject", "session", "trial"), numbers, strict=True))

    @cached_property
    def returns(self) -> pd.DataFrame:
        """The total `reward` and `n_steps` of each trial."""
        reward, n_steps = (x.copy() for x in self.episodes)
        return pd.DataFrame({**self._numbering(), "reward": reward, "n_steps": n_steps}, copy=False)

    @cached_property
    def _keys(self) -> pd.DataFrame:
        keys = self._numbering()
        if self.task.row_per_step:
            lengths = self.episodes[1]
            keys = {name: np.repeat(x, lengths) for name, x in keys.items()}
            before = np.repeat(lengths.cumsum() - lengths, lengths)
            keys["step"] = np.arange(1, len(before) + 1) - before
        return pd.DataFrame(keys, copy=False)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The table that a lab would have kept."""
        columns = trial_columns(self.task, self.played.rows)
        return pd.DataFrame({**dict(self._keys.items()), **columns}, copy=False)

    @cached_property
    def _steps(self) -> pd.DataFrame:
        tape, _, outputs = self.played
        return steps_table(self.task, tape, outputs, self._keys)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Every step, with the learner's `prediction`, `rpe` and `log_p`."""
        return self._steps.copy(deep=False)  # so that pandas copies before an edit reaches `played`

    def row_subjects(self) -> np.ndarray:
        """The subject of each row that was played, whatever has been done to `trials` since."""
        return self._keys["subject"].to_numpy()

    def plot(self, ax: Any = None) -> Any:
        """Reward over trials, averaged over sessions."""
        from neurorl.plots.simulation import plot_returns

        return plot_returns(self.returns, ax=ax)

    def __repr__(self) -> str:
        return (
            "Simulation of {} on {}: {:,} subjects x {:,} sessions x {:,} trials, "
            "mean reward {:.3g} a trial"
        ).format(self.learner.name, self.task.name, *self.shape, self.episodes[0].mean())

    def _repr_html_(self) -> str:

        shown = self.returns if self.kept is None else self.trials
        return as_html(repr(self), shown.head())
