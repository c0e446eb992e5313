import numpy as np

from neurorl.data.subjects import Subject
from neurorl.fitting.candidates import SignalRegression
from neurorl.observations.confounds import cell_codes, confounds_at, indicators
from neurorl.observations.drift import fading_terms
from neurorl.observations.segments import drift_of, segments_for
from neurorl.observations.signal import DesignMatrix


class StateMeans(SignalRegression):
    """A mean for each state or cue. The pattern of the fit comes first, so that it may fade."""

    name = "state"

    def rows(self, subject: Subject, column: str, steps: np.ndarray) -> np.ndarray:
        return indicators(cell_codes(subject.tape, steps, with_choice=False))

    def regressors(self, train: Subject, column: str) -> np.ndarray:
        signal, key = segments_for(train, column), (self.name, column)
        if key not in train.cache:
            train.cache[key] = self.rows(train, column, signal.step)
        rows = train.cache[key]
        plain = DesignMatrix(signal, np.vstack([np.zeros(len(signal.step)), rows]))
        pattern = plain.fit().weights[1 : 1 + len(rows)] @ rows
        pattern -= pattern.mean()
        if drift_of(train, column) != "shared":
            return np.vstack([pattern, rows])
        # The sensor's gain may drift over days.
        observed = train.observed[column]
        days = fading_terms(observed.session[np.searchsorted(observed.step, signal.step)])
        return np.vstack([pattern, rows, days * (pattern + signal.level)])


class NoLearning(StateMeans):
    """Those means beside reward, side, switching and every other confound."""

    name = "no_learning"

    def rows(self, subject: Subject, column: str, steps: np.ndarray) -> np.ndarray:
        without = () if subject.nuisance.previous_reward else ("previous",)
        return confounds_at(subject, column, steps).rows(*without)
