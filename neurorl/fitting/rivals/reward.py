import numpy as np

from neurorl.data.subjects import Subject
from neurorl.fitting.candidates import SignalRegression
from neurorl.observations.segments import segments_for


class Reward(SignalRegression):
    """The trial's total reward, at any event."""

    name = "reward"
    signed = True

    def regressors(self, train: Subject, column: str) -> np.ndarray:
        return segments_for(train, column).reward[None]
