from neurorl.engine import Memory, Number, Params, Step, update
from neurorl.learners.action_values import ActionValueLearner


class Sarsa(ActionValueLearner):
    """Bootstrap from the action taken next (Sutton & Barto 2018, eq. 6.7)."""

    name = "sarsa"

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.q[step.state, step.action]
        rpe = step.reward + p.gamma * m.q[step.next_state, step.next_action] - prediction
        update(p, m.q, step, rpe)
        return prediction, rpe
