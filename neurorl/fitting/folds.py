"""Which of a subject's trials are held out together."""

from dataclasses import replace

import numpy as np

from neurorl.engine.tape import ENDS
from neurorl.fitting.subjects import Subject
from neurorl.schema.order import changes


def assign_folds(subject: Subject, session: np.ndarray, n_folds: int) -> tuple[Subject, np.ndarray]:
    """The subject with its signals cut to suit the folds, and the fold of each of its steps.

    Whole sessions are dealt to the folds in turn. If that leaves all the choices, or all of a
    signal, in one fold, every session is cut into contiguous blocks instead, each with a drift and
    a scale of its own. Either way a unit's fold is its number modulo `n_folds`.
    """
    unit = np.cumsum(changes(session)) - 1
    targets = [np.flatnonzero(subject.counted), *(signal.step for signal in subject.recorded)]
    if any(len(steps) and np.ptp(unit[steps] % n_folds) == 0 for steps in targets):
        trial, n_trials = subject.tape.trial_of_step(), np.bincount(unit[subject.tape.has(ENDS)])
        within = trial - (np.cumsum(n_trials) - n_trials)[unit]
        unit = unit * n_folds + within * n_folds // n_trials[unit]
    recorded = [signal._replace(unit=unit[signal.step]) for signal in subject.recorded]
    return replace(subject, recorded=recorded), unit % n_folds
