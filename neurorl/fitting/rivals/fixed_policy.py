import numpy as np
from scipy.special import xlogy

from neurorl.data.subjects import Subject
from neurorl.fitting.candidates import Candidate
from neurorl.observations.choices import CHOICES


class FixedPolicy(Candidate):
    """Each state's frequencies of choice, with half a choice added."""

    name = "state"

    def fit(self, train: Subject) -> None:
        counts = _counts(train) + 0.5 * train.offered
        self.policy = counts / counts.sum(axis=1, keepdims=True)

    def score(self, test: Subject) -> dict[str, float]:
        return {CHOICES: float(xlogy(_counts(test), self.policy).sum())}


def _counts(subject: Subject) -> np.ndarray:
    tape, counted, shape = subject.tape, subject.counted, subject.offered.shape
    cells = tape.state[counted] * shape[1] + tape.action[counted]
    return np.bincount(cells, minlength=subject.offered.size).reshape(shape)
