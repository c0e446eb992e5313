"""The models without learning, which always compete because on real data they often win."""

import numpy as np

from neurorl.engine.tape import Tape
from neurorl.readouts.regression import Design
from neurorl.readouts.signals import Signals


def fixed_policy_loglik(
    tape: Tape, offered: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    """Of the test choices, under each state's training frequencies with half a choice added."""
    counts = 0.5 * offered
    np.add.at(counts, (tape.state[train], tape.action[train]), 1)
    policy = counts / counts.sum(axis=1, keepdims=True)
    return float(np.log(policy[tape.state[test], tape.action[test]]).sum())


def state_design(signal: Signals, train: np.ndarray) -> Design:
    """A mean for each state. The pattern of those means comes first, so that it may fade."""
    states = np.unique(signal.state[np.repeat(train, np.diff(signal.first))])
    indicators = (signal.state == states[:, None]).astype(float)
    plain = Design(signal, np.vstack([np.zeros(len(signal.state)), indicators]))
    pattern = plain.fit(train).weights[1 : 1 + len(states)] @ indicators
    return Design(signal, np.vstack([pattern - pattern.mean(), indicators]))
