from math import inf

from neurorl.engine import Array, Learner, Memory, Number, Parameter, Params, State, Step
from neurorl.learners.q_learning import QLearning

learn_values = QLearning.learn


class ChoiceKernel(Learner):
    """Q-learning beside a habit `c`, the running share of each choice whatever it paid."""

    name = "choice_kernel"
    arrays = {**QLearning.arrays, "c": Array("states", "actions")}
    parameters = {
        "alpha_c": Parameter(0.2, knee=0.01),
        "beta_c": Parameter(1.0, -10.0, 10.0, limits=(-inf, inf)),
    }

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * m.q[state, action] + p.beta_c * m.c[state, action]

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        for action in step.options:
            taken = 1.0 * (action == step.action)
            m.c[step.state, action] += p.alpha_c * (taken - m.c[step.state, action])
        return learn_values(p, m, step)
