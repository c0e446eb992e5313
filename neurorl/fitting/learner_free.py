"""The models without learning, which always compete because on real data they often win."""

import numpy as np
from scipy.special import xlogy

from neurorl.engine.tape import Tape
from neurorl.readouts.regression import Design
from neurorl.readouts.signals import Signals


def fixed_policy_loglik(
    tape: Tape, offered: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    """Of the test choices, under each state's training frequencies with half a choice added."""
    seen, asked = (
        np.bincount(
            tape.state[x] * offered.shape[1] + tape.action[x], minlength=offered.size
        ).reshape(offered.shape)
        for x in (train, test)
    )
    counts = seen + 0.5 * offered
    return float(xlogy(asked, counts / counts.sum(axis=1, keepdims=True)).sum())


def state_design(signal: Signals, train: np.ndarray) -> Design:
    """A mean for each state. The pattern of those means comes first, so that it may fade."""
    states = np.unique(signal.state[np.repeat(train, signal.length)])
    indicators = (signal.state == states[:, None]).astype(float)
    plain = Design(signal, np.vstack([np.zeros(len(signal.state)), indicators]))
    pattern = plain.fit(train).weights[1 : 1 + len(states)] @ indicators
    return Design(signal, np.vstack([pattern - pattern.mean(), indicators]))
