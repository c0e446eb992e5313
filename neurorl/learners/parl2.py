"""Rules that set their own learning rate, as in Jordan et al. 2020.

Parl2 starts the rate at 1, and lowers it whenever an update would overshoot its own target.
"""

import math

from neurorl.engine import Array, Memory, Number, Params, Step, Task, best, reinforce
from neurorl.learners.action_values import ActionValueLearner
from neurorl.learners.policy_gradient import PolicyGradient, follow_gradient
from neurorl.learners.traces import eligibility, require_traceable

ENTROPY_BONUS = 0.01


def _first_rate(task: Task) -> float:
    require_traceable(task)
    return 1.0


RATE = {"rate": Array(start=_first_rate)}


def _limited_rate(p: Params, m: Memory, trace_here: Number, trace_next: Number) -> Number:
    """The rate is at most -1/h, where h = e·(γφ' - φ) is negative."""
    h = p.gamma * trace_next - trace_here
    if h < 0:
        m.rate[0] = min(m.rate[0], -1 / h)
    return m.rate[0]


def _learn_action_value(p: Params, m: Memory, step: Step, ahead: Number) -> tuple[Number, Number]:
    prediction = m.q[step.state, step.action]
    rpe = step.reward + p.gamma * ahead - prediction
    here = eligibility(p, step, step.state, step.action)
    following = eligibility(p, step, step.next_state, step.next_action)
    reinforce(p, m.q, step, _limited_rate(p, m, here, following) * rpe)
    return prediction, rpe


class SarsaParl2(ActionValueLearner):
    """SARSA(λ) with Parl2's rate."""

    name = "sarsa_parl2"
    arrays = {**ActionValueLearner.arrays, **RATE}

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        return _learn_action_value(p, m, step, m.q[step.next_state, step.next_action])


class QParl2(SarsaParl2):
    """Q(λ), whose traces are never cut, with Parl2's rate."""

    name = "q_parl2"

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        return _learn_action_value(p, m, step, best(m.q, step.next_state, step.next_options))


class PolicyGradientParl2(PolicyGradient):
    """The critic has Parl2's rate, and both updates get a small bonus for unlikely actions."""

    name = "policy_gradient_parl2"
    arrays = {**PolicyGradient.arrays, **RATE}

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, here, following = m.v[step.state], 0.0, 0.0
        rpe = step.reward + p.gamma * m.v[step.next_state] - prediction
        error = rpe - ENTROPY_BONUS * math.log(max(step.policy[step.action], 1e-300))
        for action in range(m.h.shape[1]):
            here += eligibility(p, step, step.state, action)
            following += eligibility(p, step, step.next_state, action)
        reinforce(p, m.v, step, _limited_rate(p, m, here, following) * error)
        follow_gradient(p, m, step, p.eta * error)
        return prediction, rpe
