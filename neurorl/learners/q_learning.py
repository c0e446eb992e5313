from neurorl.engine import Memory, Number, Params, Step, best, update
from neurorl.learners.action_values import ActionValueLearner


class QLearning(ActionValueLearner):
    """Bootstrap from the best action available next (Sutton & Barto 2018, eq. 6.8)."""

    name = "q_learning"

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.q[step.state, step.action]
        rpe = step.reward + p.gamma * best(m.q, step.next_state, step.next_options) - prediction
        update(p, m.q, step, rpe)
        return prediction, rpe
