from neurorl.engine import Memory, Number, Params, Step, update
from neurorl.learners.action_values import ActionValueLearner


class ExpectedSarsa(ActionValueLearner):
    """Bootstrap from the policy's average next value (Sutton & Barto 2018, eq. 6.9)."""

    name = "expected_sarsa"

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, ahead = m.q[step.state, step.action], 0.0
        for action in step.next_options:
            ahead += step.next_policy[action] * m.q[step.next_state, action]
        rpe = step.reward + p.gamma * ahead - prediction
        update(p, m.q, step, rpe)
        return prediction, rpe
