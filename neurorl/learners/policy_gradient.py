from neurorl.engine import Array, Learner, Memory, Number, Params, Step
from neurorl.engine._numba.dual import matters
from neurorl.learners.actor_critic import ActorCritic, criticise
from neurorl.learners.tabular import OFFERED, is_end
from neurorl.learners.traces import eligibility


def follow_gradient(p: Params, m: Memory, step: Step, change: Number) -> None:
    """h += change * e, where e ← γλe + ∇ log π.

    The gradient is 1[action] - π, so each entry of the engine's trace needs only the mean of π
    over its visits, weighted as they are in the trace.
    """
    if not matters(p.lam) or is_end(m, step.state):
        for b in step.options:
            m.h[step.state, b] += change * ((b == step.action) - step.policy[b])
        return
    share = 1 / eligibility(p, step, step.state, step.action)
    for b in step.options:
        mean = m.mean_chance[step.state, step.action, b]
        m.mean_chance[step.state, step.action, b] += share * (step.policy[b] - mean)
    for k in range(step.trace.length[0]):
        s, a, amount = step.trace.row[k], step.trace.action[k], change * step.trace.size[k]
        m.h[s, a] += amount
        for b in range(m.h.shape[1]):
            m.h[s, b] -= amount * m.mean_chance[s, a, b]


class PolicyGradient(Learner):
    """An actor-critic whose actor follows ∇ log π, with traces (Sutton & Barto 2018, 13.6)."""

    name = "policy_gradient"
    parameters = {name: ActorCritic.parameters[name] for name in ("beta", "eta")}
    arrays = {**ActorCritic.arrays, **OFFERED, "mean_chance": Array("states", "actions", "actions")}
    preference = staticmethod(ActorCritic.preference)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, rpe = criticise(p, m, step)
        follow_gradient(p, m, step, p.eta * rpe)
        return prediction, rpe
