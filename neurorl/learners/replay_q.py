from neurorl.engine import Array, Memory, Number, Params, Step, integer, update
from neurorl.learners.action_values import ActionValueLearner
from neurorl.learners.tabular import OFFERED, best_offered, is_end


class ReplayQ(ActionValueLearner):
    """Q-learning with experience replay and a lagging target, as in DQN (Mnih et al. 2015).

    Each step is learnt from, and then so are `batch` steps drawn from the last `capacity`. All
    bootstrap from `target`, the best values as they stood at the last multiple of `period` steps.
    """

    name = "replay_q"
    settings = {"batch": 8, "capacity": 10_000, "period": 100}
    at_least = {"capacity": 1, "period": 1}
    arrays = {
        **ActionValueLearner.arrays,
        **OFFERED,
        "target": Array("states", start="q0"),
        "steps": Array("capacity", 3, dtype=int),  # state, action, next state
        "rewards": Array("capacity", dtype=float),
        "n_steps": Array(dtype=int),
    }

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.q[step.state, step.action]
        rpe = step.reward + p.gamma * m.target[step.next_state] - prediction
        update(p, m.q, step, rpe)
        if is_end(m, step.state):
            return prediction, rpe
        k = m.n_steps[0] % p.capacity
        m.steps[k, 0], m.steps[k, 1], m.steps[k, 2] = step.state, step.action, step.next_state
        m.rewards[k] = step.reward
        m.n_steps[0] += 1
        for _ in range(p.batch):
            k = integer(m.rng, min(m.n_steps[0], p.capacity))
            s, a, following = m.steps[k, 0], m.steps[k, 1], m.steps[k, 2]
            m.q[s, a] += p.alpha * (m.rewards[k] + p.gamma * m.target[following] - m.q[s, a])
        if m.n_steps[0] % p.period == 0:
            for state in range(len(m.target)):
                m.target[state] = best_offered(m, m.q, state)
        return prediction, rpe
