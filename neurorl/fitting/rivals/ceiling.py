import numpy as np
from scipy.special import log_softmax

from neurorl.data.subjects import Subject
from neurorl.engine.tape import FIRST, FREE, RESTART
from neurorl.fitting.candidates import Candidate
from neurorl.fitting.rivals.habits import choice_rows, fixed_logits
from neurorl.fitting.study import Study
from neurorl.observations.choices import CHOICES

CEILING = "ceiling"
N_LAGS = 5
MOST_CELLS = 2_000_000  # choices x options; each has about twenty regressors


class Ceiling(Candidate):
    """Logistic regression on five past trials, and on five past visits to the state.

    It can mimic a learner, so no learner has to beat it. It says how much there is to explain.
    """

    name = CEILING

    def set_up(self, study: Study) -> None:
        longest = max(subject.counted.sum() for subject in study.subjects)
        if longest * study.data.task.n_actions > MOST_CELLS:
            self.targets = []

    def fit(self, train: Subject) -> None:
        self.logits = fixed_logits(train, int(choice_rows(train).max()) + 1)
        x, offered, chosen = self._design(train)
        flat, weights = x.reshape(-1, x.shape[2]), np.zeros(x.shape[2])
        for _ in range(30):  # Newton's method, under a standard normal prior
            chance = np.exp(_log_policy(x, offered, weights))
            mean = np.einsum("ia,iak->ik", chance, x)
            gradient = (x[np.arange(len(x)), chosen] - mean).sum(axis=0) - weights
            information = (flat.T * chance.ravel()) @ flat - mean.T @ mean + np.eye(len(weights))
            step = np.linalg.solve(information, gradient)
            weights += step / max(np.abs(step).max(), 1)
            if step @ gradient < 1e-3:
                break
        self.weights = weights

    def score(self, test: Subject) -> dict[str, float]:
        x, offered, chosen = self._design(test)
        return {CHOICES: _log_policy(x, offered, self.weights)[np.arange(len(x)), chosen].sum()}

    def _design(self, subject: Subject) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the counted choices: choices x options x regressors, the offers, and the choices."""
        if CEILING not in subject.cache:
            subject.cache[CEILING] = _past(subject)
        steps, past = subject.cache[CEILING]
        counted = subject.counted[steps]
        steps, tape = steps[counted], subject.tape
        fixed = self.logits[choice_rows(subject)[steps], :, None]
        x = np.concatenate([past[counted], fixed], axis=2)
        return x, subject.offered[tape.state[steps]], tape.action[steps]


def _log_policy(x: np.ndarray, offered: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return log_softmax(np.where(offered, x @ weights, -np.inf), axis=1)


def _past(subject: Subject) -> tuple[np.ndarray, np.ndarray]:
    """The steps with a choice; and for each option, whether it was taken lately, and its pay."""
    tape = subject.tape
    steps = np.flatnonzero(tape.has(FREE | FIRST))
    earned = tape.trial_rewards()
    outcome = ((earned - earned.mean()) / (2 * earned.std() or 1))[tape.trial_of_step()[steps]]
    restart, row = np.cumsum(tape.has(RESTART))[steps], choice_rows(subject)[steps]
    taken = tape.action[steps, None] == np.arange(subject.offered.shape[1])
    histories = [tape.has(FIRST)[steps], row] if np.ptp(row) else [row]
    regressors = []
    for kind in histories:
        order = np.lexsort((restart, kind))
        for lag in range(1, N_LAGS + 1):
            now, then = order[lag:], order[:-lag]
            alike = (kind[now] == kind[then]) & (restart[now] == restart[then])
            choice, paid = np.zeros((2, *taken.shape))
            choice[now[alike]] = taken[then[alike]]
            paid[now[alike]] = taken[then[alike]] * outcome[then[alike], None]
            regressors += [choice, paid]
    return steps, np.stack(regressors, axis=2)
