import math

import numpy as np

from neurorl.engine import (
    Array,
    Memory,
    Number,
    Parameter,
    Params,
    Step,
    Task,
    feature,
    n_features,
)
from neurorl.engine.tape import Tape
from neurorl.learners.action_values import ActionValueLearner
from neurorl.learners.q_learning import QLearning

learn_values = QLearning.learn


class Salience(ActionValueLearner):
    """Q-learning, with three unsigned readouts (after Kutlu et al. 2021).

    `surprise` is |rpe| and `intensity` is |reward|. `novelty` is exp(-n / `exposures`), where the
    state being entered has been met n times before.
    """

    name = "salience"
    readouts = ("rpe", "surprise", "intensity", "novelty")
    parameters = {"exposures": Parameter(20.0, 1.0, 200.0, free=False, knee=1.0)}
    arrays = {
        **QLearning.arrays,
        "n_met": Array("states", dtype=float),
        "surprise": Array(emit=True),
        "intensity": Array(emit=True),
        "novelty": Array(emit=True),
    }

    def cautions(self, task: Task, tape: Tape | None) -> list[str]:
        if tape is None or (tape.reward < 0).any():
            return []
        may_pay = np.isin(tape.event, tape.event[tape.reward > 0])
        if (tape.reward[may_pay] == 0).any():
            return []
        return ["With no omission or punishment, `surprise` is nearly the same as `rpe`."]

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, rpe = learn_values(p, m, step)
        m.surprise[0], m.intensity[0], m.novelty[0] = abs(rpe), abs(step.reward), 0.0
        for k in range(0 if step.terminal else n_features(step.next_state)):
            row = feature(step.next_state, k)
            m.novelty[0] = max(m.novelty[0], math.exp(-m.n_met[row] / p.exposures))
            m.n_met[row] += 1
        return prediction, rpe
