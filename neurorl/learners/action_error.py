from math import inf

from neurorl.engine import Array, Learner, Memory, Number, Parameter, Params, State, Step
from neurorl.learners.q_learning import QLearning

learn_values = QLearning.learn


class ActionError(Learner):
    """Q-learning beside a habit H, whose error is the readout `action_error` (Greenstreet 2025).

    The error is 1 - H for the action taken and 0 for the others, whatever the reward. H rises by
    `alpha_h` times that, and adds `beta_h`·H to the logits.

    contralateral: the action, counted from 0, whose error is read out; -1 is whichever was taken.
    """

    name = "action_error"
    readouts = ("rpe", "action_error")
    parameters = {
        "alpha_h": Parameter(0.01, knee=0.001),
        "beta_h": Parameter(0.0, -10.0, 10.0, limits=(-inf, inf)),
    }
    settings = {"contralateral": -1}
    at_least = {"contralateral": -1}
    arrays = {**QLearning.arrays, "h": Array("states", "actions"), "action_error": Array(emit=True)}

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * m.q[state, action] + p.beta_h * m.h[state, action]

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        m.action_error[0] = 0.0
        if len(step.options) > 1:
            error = 1 - m.h[step.state, step.action]
            m.h[step.state, step.action] += p.alpha_h * error
            if p.contralateral < 0 or p.contralateral == step.action:
                m.action_error[0] = error
        return learn_values(p, m, step)
