import numpy as np

from neurorl.fitting.candidates import SignalRegression
from neurorl.observations.segments import Segments


class Reward(SignalRegression):
    """The trial's total reward, at any event."""

    name = "reward"
    signed = True

    def regressors(self, train: Segments) -> np.ndarray:
        return train.reward[None]
