"""The stream of steps that passes between a task and a learner."""

from typing import Any, NamedTuple

import numpy as np

# A step's flags
RESTART = 1  # learning starts afresh here
FREE = 2  # its action was freely chosen among several
FIRST = 4  # its action is the trial's first choice
TERMINAL = 8
TRUNCATED = 16
ENDS = TERMINAL | TRUNCATED

STATE, NEXT_STATE, EARNERS = range(3)


MAX_STEPS = 250_000_000  # held at once: about 13 GB with a learner's outputs


class Tape(NamedTuple):
    """One entry for each step. END is stored as the number of states."""

    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray
    event: np.ndarray
    flags: np.ndarray
    row: np.ndarray  # of the trials table
    features: np.ndarray  # three lists side by side: STATE, NEXT_STATE, EARNERS
    weights: np.ndarray
    lengths: np.ndarray  # of those lists
    observation: np.ndarray  # on a continuous task, two side by side: STATE, NEXT_STATE

    @classmethod
    def empty(cls, n_steps: int, n_active: int, n_dimensions: int = 0) -> "Tape":
        # Unsigned indices spare the compiled code its check for negative ones.
        kinds: list[Any] = [np.uint32, np.uint32, float, np.uint32, np.uint16, np.uint8, np.uint32]
        return cls._make(
            [np.empty(n_steps, kind) for kind in kinds]
            + [
                np.empty((n_steps, 3, n_active), np.uint32),
                np.empty((n_steps, 3, n_active)),
                np.empty((n_steps, 3 if n_active else 0), np.uint32),
                np.empty((n_steps, 2, n_dimensions)),
            ]
        )

    @classmethod
    def join(cls, pieces: list["Tape"]) -> "Tape":
        if len(pieces) == 1:
            return pieces[0]
        return cls._make(map(np.concatenate, zip(*pieces, strict=True)))

    def cut(self, start: int, stop: int) -> "Tape":
        steps = slice(int(start), int(stop))
        return Tape._make([column[steps] for column in self])

    def has(self, flag: int) -> np.ndarray:
        return (self.flags & flag) != 0

    def first_steps(self) -> np.ndarray:
        """Of each trial."""
        return np.flatnonzero(np.append(True, self.has(ENDS)[:-1]))

    def trial_rewards(self) -> np.ndarray:
        """The total of each trial."""
        return np.add.reduceat(self.reward, self.first_steps())

    def trial_of_step(self) -> np.ndarray:
        """For each step, the number of trials that ended before it."""
        trial = np.zeros(self.n_steps, np.int32)
        np.cumsum(self.has(ENDS)[:-1], dtype=np.int32, out=trial[1:])
        return trial

    @property
    def n_steps(self) -> int:
        return len(self.state)


def option_lists(available: np.ndarray) -> dict[str, np.ndarray]:
    """Each state's actions, packed to the left, and their number. END offers action 0."""
    offered = np.vstack([available, np.arange(available.shape[1]) == 0])
    if not offered.any(axis=1).all():
        raise ValueError("Every state of a task must offer at least one action.")
    return {
        "options": np.argsort(~offered, axis=1, kind="stable").astype(np.uint32, order="C"),
        "n_options": offered.sum(axis=1).astype(np.uint32),
    }


def require_room(n_steps: int, remedy: str) -> None:
    if n_steps > MAX_STEPS:
        raise ValueError(
            f"That needs room for {n_steps:,} steps; the limit is {MAX_STEPS:,}. {remedy}"
        )
