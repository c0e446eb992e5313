from dataclasses import replace

import numpy as np

from neurorl.engine import (
    Array,
    Learner,
    Memory,
    Number,
    Params,
    State,
    Step,
    Task,
    best,
    feature,
    n_features,
)
from neurorl.engine.parameters import COMMON
from neurorl.engine.task import ModularTask
from neurorl.learners.centring import CENTRING, centred


def _codes(task: Task) -> np.ndarray:
    """A random 64-bit code for each feature. Modules of one kind share theirs."""
    if task.n_dimensions:
        raise ValueError(f"flat_q needs discrete states, but {task.name} has continuous ones.")
    codes = np.random.default_rng(0).integers(-(2**63), 2**63, task.n_rows + 1)
    if not isinstance(task, ModularTask):
        return codes
    return codes[:-1].reshape(-1, task.module_size)[task.kinds()].ravel()


def _find(m: Memory, state: State) -> tuple[int, int]:
    """A state's key, the sum of its codes, and the row of the hash table that is or will be its."""
    key = 1
    for k in range(n_features(state)):
        key += m.code[feature(state, k)]
    row = key % len(m.key)
    while m.key[row] != key and m.key[row] != 0:
        row = (row + 1) % len(m.key)
    return key, row


class FlatQ(Learner):
    """Q-learning with a separate entry for each combination of features, so nothing generalises.

    On `predator_prey` a state is the set of (kind of object, offset) pairs.

    capacity: one more than the number of distinct states that it can hold.
    """

    name = "flat_q"
    policy = "auto"
    settings, at_least = {"capacity": 2**18}, {"capacity": 2}
    parameters = {"epsilon": replace(COMMON["epsilon"], default=0.1), "centring": CENTRING}
    arrays = {
        "q": Array("capacity", "actions", start="q0"),
        "key": Array("capacity", dtype=int),
        "code": Array("states", start=_codes, dtype=int),
        "n_seen": Array(dtype=int),
        "baseline": Array(),
        "n_steps": Array(dtype=int),
    }

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * m.q[_find(m, state)[1], action]

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        key, row = _find(m, step.state)
        m.n_seen[0] += m.key[row] == 0
        if m.n_seen[0] == len(m.key):
            raise ValueError("flat_q has met more states than it can hold. Raise its `capacity`.")
        m.key[row], prediction = key, m.q[row, step.action]
        ahead = 0.0 if step.terminal else best(m.q, _find(m, step.next_state)[1], step.next_options)
        rpe = centred(p, m, 0, step.reward) + p.gamma * ahead - prediction
        m.q[row, step.action] += p.alpha * rpe
        return prediction, rpe
