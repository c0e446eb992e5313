"""The choices' term of the likelihood."""

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine.agent import Agent
from neurorl.observations.term import Data, Term

CHOICES = "choices"


class Choices(Term):
    """The loop sums this term as it goes, since it has each policy at hand."""

    reads_outputs = False

    def __init__(self) -> None:
        super().__init__(CHOICES)

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        return {"loglik": agent.loglik, "information": agent.run["information"]}

    def n_observations(self, subject: Subject) -> int:
        return int(np.count_nonzero(subject.counted))

    @staticmethod
    def loglik(
        d: Data,
        outputs: np.ndarray,
        values: np.ndarray,
        gradient: np.ndarray,
        information: np.ndarray,
    ) -> float:
        for k in range(len(gradient)):
            gradient[k] = d.loglik[1 + k]
            for j in range(len(gradient)):
                information[k, j] = d.information[k, j]
        return d.loglik[0]
