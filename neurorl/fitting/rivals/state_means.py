import numpy as np

from neurorl.fitting.candidates import SignalRegression
from neurorl.observations.segments import Segments
from neurorl.observations.signal import DesignMatrix


class StateMeans(SignalRegression):
    """A mean for each state. The pattern of those means comes first, so that it may fade."""

    name = "state"

    def regressors(self, train: Segments) -> np.ndarray:
        states = np.unique(train.state[train.used()])
        indicators = (train.state == states[:, None]).astype(float)
        plain = DesignMatrix(train, np.vstack([np.zeros(len(train.state)), indicators]))
        pattern = plain.fit().weights[1 : 1 + len(states)] @ indicators
        return np.vstack([pattern - pattern.mean(), indicators])
