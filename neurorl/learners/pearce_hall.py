from neurorl.engine import Array, Memory, Number, Parameter, Params, Step, best, n_features, update
from neurorl.learners.action_values import ActionValueLearner


class PearceHall(ActionValueLearner):
    """Q-learning whose rate is `alpha` times an associability, which follows recent surprise.

    Surprise is |rpe| as a share of the largest reward so far, so the unit of reward drops out.
    A compound of cues learns at their mean associability.
    """

    name = "pearce_hall"
    parameters = {"eta": Parameter(0.3, knee=0.01)}
    arrays = {
        **ActionValueLearner.arrays,
        "attention": Array("states", "actions", start=1.0),
        "largest": Array(dtype=float),
        "associability": Array(emit=True),
    }

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.q[step.state, step.action]
        rpe = step.reward + p.gamma * best(m.q, step.next_state, step.next_options) - prediction
        m.associability[0] = m.attention[step.state, step.action] / max(n_features(step.state), 1)
        update(p, m.q, step, m.associability[0] * rpe)
        m.largest[0] = max(m.largest[0], abs(step.reward))
        surprise = abs(rpe) / max(abs(rpe), m.largest[0]) if rpe != 0 else 0.0
        m.attention[step.state, step.action] += p.eta * (surprise - m.associability[0])
        return prediction, rpe
