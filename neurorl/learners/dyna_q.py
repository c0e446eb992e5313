from neurorl.engine import Array, Memory, Number, Params, Step, integer
from neurorl.learners.action_values import ActionValueLearner
from neurorl.learners.learnt_model import MODEL, imagine, remember
from neurorl.learners.q_learning import QLearning
from neurorl.learners.tabular import best_offered, is_end

q_learning = QLearning.learn


class DynaQ(ActionValueLearner):
    """Q-learning, then `n_planning` more updates on steps that a learnt model imagines (Sutton &
    Barto 2018, section 8.2). Only the real step emits an error."""

    name = "dyna_q"
    settings = {"n_planning": 10}
    arrays = {
        **QLearning.arrays,
        **MODEL,
        "tried": Array(lambda task: task.n_rows * task.n_actions, 2, dtype=int),
        "n_tried": Array(dtype=int),
    }

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, rpe = q_learning(p, m, step)
        if is_end(m, step.state):
            return prediction, rpe
        if m.visits[step.state, step.action] == 0:
            m.tried[m.n_tried[0], 0], m.tried[m.n_tried[0], 1] = step.state, step.action
            m.n_tried[0] += 1
        remember(m, step)
        for _ in range(p.n_planning):
            k = integer(m.rng, m.n_tried[0])
            s, a = m.tried[k, 0], m.tried[k, 1]
            target = m.mean_reward[s, a] + p.gamma * best_offered(m, m.q, imagine(m, s, a))
            m.q[s, a] += p.alpha * (target - m.q[s, a])
        return prediction, rpe
