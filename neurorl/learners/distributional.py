import math

from neurorl.engine import (
    Array,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Step,
    feature,
    n_features,
    weight,
)
from neurorl.learners.action_values import ActionValueLearner


def expectile(m: Memory, state: State, action: int, channel: int) -> Number:
    total = 0.0
    for k in range(n_features(state)):
        total += weight(state, k) * m.z[feature(state, k), action, channel]
    return total


class Distributional(ActionValueLearner):
    """Distributional TD (Dabney et al. 2020): channel i learns the expectile τ_i of the return.

    Its rates are 2·alpha·τ_i for good news and 2·alpha·(1 − τ_i) for bad. The τ are evenly spread,
    then shifted by `optimism` in log odds. Each channel of the best next action stands for one
    equally likely return. `q`, `prediction` and `rpe` are means over the channels.
    """

    name = "distributional"
    parameters = {"optimism": Parameter(0.0, -4.0, 4.0, limits=(-30.0, 30.0))}
    settings = {"n_channels": 5}
    arrays = {
        "q": Array("states", "actions"),
        "z": Array("states", "actions", "n_channels"),
        "tau": Array("n_channels"),
        "change": Array("n_channels"),
        "channel_rpe": Array("n_channels", emit=True),
    }

    @staticmethod
    def start(p: Params, m: Memory) -> None:
        for i in range(len(m.tau)):
            m.tau[i] = 1 / (1 + math.exp(-p.optimism) * (len(m.tau) / (i + 0.5) - 1))

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        state, action, after, n = step.state, step.action, step.next_state, len(m.tau)
        top = step.next_options[0]
        for other in step.next_options:
            top = other if m.q[after, other] > m.q[after, top] else top
        prediction = m.q[state, action]
        target = step.reward + p.gamma * m.q[after, top]
        n_returns = 1 if step.terminal else n
        for i in range(n):
            own = expectile(m, state, action, i)
            m.channel_rpe[i], m.change[i] = target - own, 0.0
            for j in range(n_returns):
                error = step.reward + p.gamma * expectile(m, after, top, j) - own
                rate = 2 * p.alpha * (m.tau[i] if error > 0 else 1 - m.tau[i])
                m.change[i] += rate * error / n_returns
        for i in range(n):
            m.q[state, action] += m.change[i] / n
            for k in range(n_features(state)):
                m.z[feature(state, k), action, i] += weight(state, k) * m.change[i]
        return prediction, target - prediction
