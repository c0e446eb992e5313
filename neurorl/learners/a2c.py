from neurorl.engine import Array, Learner, Memory, Number, Params, Step, reinforce
from neurorl.learners.actor_critic import ActorCritic
from neurorl.learners.tabular import OFFERED


def _apply(p: Params, m: Memory) -> None:
    """Move the critic and the policy by each state's mean gradient, and start a new round."""
    for s in range(len(m.v) - 1):
        if m.visits[s]:
            total = 0.0
            for a in range(m.h.shape[1]):
                total += m.advantage[s, a]
            m.v[s] += p.alpha * total / m.visits[s]
            for a in range(m.h.shape[1]):
                gradient = m.advantage[s, a] - m.chances[s, a] / m.visits[s] * total
                m.h[s, a] += p.eta * gradient / m.visits[s]
                m.advantage[s, a] = m.chances[s, a] = 0.0
            m.visits[s] = 0


class A2C(Learner):
    """Advantage actor-critic (Mnih et al. 2016), with `n_actors` that share one critic.

    In a round each actor plays a trial with its copy of the policy, while nothing changes. Their
    advantages, GAE(gamma, lam), then update the critic and the policy together.
    """

    name = "a2c"
    settings = {"n_actors": 4}
    at_least = {"n_actors": 1}
    parameters = {name: ActorCritic.parameters[name] for name in ("beta", "eta")}
    arrays = {
        **ActorCritic.arrays,
        **OFFERED,
        "advantage": Array("states", "actions"),  # these three are summed over a round
        "chances": Array("states", "actions"),
        "visits": Array("states", dtype=int),
        "actor": Array(dtype=int),
    }
    preference = staticmethod(ActorCritic.preference)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.v[step.state]
        rpe = step.reward + p.gamma * m.v[step.next_state] - prediction
        reinforce(p, m.advantage, step, rpe)
        m.visits[step.state] += 1
        for action in step.options:
            m.chances[step.state, action] += step.policy[action]
        if step.terminal or step.truncated:
            m.actor[0] = (m.actor[0] + 1) % p.n_actors
            if m.actor[0] == 0:
                _apply(p, m)
        return prediction, rpe
