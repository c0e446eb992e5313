from dataclasses import replace

from neurorl.engine import (
    Array,
    Learner,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Step,
    feature,
    n_features,
    reinforce,
)
from neurorl.engine.parameters import COMMON
from neurorl.learners.td import TD

criticise = TD.learn


class ActorCritic(Learner):
    """A TD critic, whose error also trains the preferences `h` of an actor.

    Choices identify only the product of `eta` and `beta`, so `beta` is held at 1.
    """

    name = "actor_critic"
    arrays = {**TD.arrays, "h": Array("states", "actions")}
    parameters = {
        "beta": replace(COMMON["beta"], default=1.0, free=False),
        "eta": Parameter(0.3, high=30.0, unit=-1, knee=0.01),
        "decay": Parameter(0.0, knee=0.005),
    }

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * m.h[state, action]

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, rpe = criticise(p, m, step)
        for action in step.options:
            for k in range(n_features(step.state)):
                m.h[feature(step.state, k), action] *= 1 - p.decay
        reinforce(p, m.h, step, p.eta * rpe)
        return prediction, rpe
