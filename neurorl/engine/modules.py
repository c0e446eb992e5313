"""How a task says that its state and its reward fall apart into modules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurorl.engine.task import Task


class ModularTask(Task):
    """A task with several goals, each of which has `module_size` states and a share of the reward.

    Module i in its state s is the feature i * module_size + s. The lists `t.features` and
    `t.earners` name one feature of each active module, in the same order throughout a trial.
    """

    modules: Sequence[Any] = ()  # a label for each
    module_size: int = 0
    reward_noise: float = 0.0  # the SD of the total reward about the sum of the shares

    @property
    def n_features(self) -> int:  # type: ignore[override]
        return len(self.modules) * self.module_size

    def kinds(self) -> np.ndarray:
        """A number for each module; those with the same number look alike."""
        return np.arange(len(self.modules))

    def shares(self) -> np.ndarray:
        """The true reward of each module in each of its states."""
        raise ValueError(f"The task {self.name} does not publish each module's reward.")

    def schedule(self) -> np.ndarray | None:
        """Enough sets of modules that are active together, as rows of 0s and 1s, to span them all.

        None if only the trials can tell.
        """
        return None
