import math

from neurorl.engine import Array, Memory, Number, Parameter, Params, Step
from neurorl.engine._numba.vectors import add_scaled, dot
from neurorl.learners.actor_critic import criticise
from neurorl.learners.policy_gradient import SoftmaxActor, follow_trace


class NaturalActorCritic(SoftmaxActor):
    """Natural actor-critic with a TD critic, as in Jordan et al. 2020.

    Weights `u` learn to predict the TD error from ∇ log π, which makes them the natural gradient.
    At every step the policy moves a distance `eta` along them.
    """

    name = "nac_td"
    parameters = {
        **SoftmaxActor.parameters,
        "eta": Parameter(0.01, high=3.0, knee=0.001),
        "alpha_advantage": Parameter(0.1, knee=0.003),
    }
    arrays = {
        **SoftmaxActor.arrays,
        "u": Array("states", "actions"),
        "policy_trace": Array("states", "actions"),
    }

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, rpe = criticise(p, m, step)
        advantage = 0.0
        for b in step.options:
            advantage += ((b == step.action) - step.policy[b]) * m.u[step.state, b]
        follow_trace(p, m.u, m.policy_trace, step, p.alpha_advantage * (rpe - advantage))
        squared_length = dot(m.u, m.u)
        if squared_length > 0:
            add_scaled(m.h, p.eta / math.sqrt(squared_length), m.u)
        return prediction, rpe
