"""Whether totals can reveal the modules' shares, given which modules are active together."""

import numpy as np

from neurorl.engine.tape import RESTART, STATE, Tape
from neurorl.engine.task import ModularTask


def unidentifiable(task: ModularTask, tape: Tape | None) -> list[str]:
    """A caution if the 0/1 matrix of active sets by modules lacks full column rank.

    Constants that sum to 0 over every set can then be added to the shares unseen.
    """
    schedule = task.schedule()
    if schedule is not None:
        shortfalls = [_rank_and_need(schedule)]
    else:
        # Any schedule looks deficient in a run too short to show it, so those are not judged.
        runs = [(len(sets), _rank_and_need(sets)) for sets in _sets_by_run(task, tape)]
        shortfalls = [ranks for n_trials, ranks in runs if n_trials >= 2 * ranks[0]]
    return [
        f"The modules' shares of the reward are unidentifiable: the sets of modules that are "
        f"active together have rank {rank}, and {need} modules need rank {need}. Reward estimates "
        "and values can be off by a constant for each module. Vary which modules, and how many of "
        "each kind, are active together."
        for rank, need in shortfalls
        if rank < need
    ][:1]


def _rank_and_need(sets: np.ndarray) -> tuple[int, int]:
    return int(np.linalg.matrix_rank(sets.T @ sets, hermitian=True)), int(sets.any(axis=0).sum())


def _sets_by_run(task: ModularTask, tape: Tape | None) -> list[np.ndarray]:
    """The modules of each trial, split wherever learning restarts."""
    if tape is None or not tape.n_steps:
        return []
    first = tape.first_steps()
    trial, place = np.nonzero(np.arange(task.n_active) < tape.lengths[first, STATE, None])
    sets = np.zeros((len(first), len(task.modules)))
    sets[trial, tape.features[first[trial], STATE, place] // task.module_size] = 1
    return np.split(sets, np.flatnonzero(tape.has(RESTART)[first][1:]) + 1)
