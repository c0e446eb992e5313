from neurorl.engine import (
    Array,
    Learner,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Step,
    Task,
    feature,
    n_features,
    weight,
)


def pairs_of_pairs(task: Task) -> int:
    return task.n_actions * (task.n_rows + 1) * task.n_actions


def worth(m: Memory, state: State, action: int) -> Number:
    """Q = Mu, where M is the identity plus `later`."""
    n_rows, n_actions = m.u.shape
    total = m.u[state, action]
    for row in range(n_rows):
        for other in range(n_actions):
            total += m.later[state, (action * n_rows + row) * n_actions + other] * m.u[row, other]
    return total


class Successor(Learner):
    """The successor representation (Dayan 1993), over pairs of state and action.

    `later` learns, at the rate `alpha_sr`, how often each pair follows each other within a trial,
    and `u` learns each pair's immediate reward. A new reward thus changes every value at once.
    """

    name = "successor"
    parameters = {"alpha_sr": Parameter("alpha", free=False, knee=0.003)}
    arrays = {"u": Array("states", "actions"), "later": Array("states", pairs_of_pairs)}

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * worth(m, state, action)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        state, after, n_pairs = step.state, step.next_state, m.u.size
        prediction = worth(m, state, step.action)
        rpe = step.reward + p.gamma * worth(m, after, step.next_action) - prediction
        here, there = step.action * n_pairs, step.next_action * n_pairs
        for pair in range(n_pairs):
            target = p.gamma * m.later[after, there + pair]
            m.later[state, here + pair] += p.alpha_sr * (target - m.later[state, here + pair])
        for k in range(n_features(after)):
            pair = feature(after, k) * m.u.shape[1] + step.next_action
            m.later[state, here + pair] += p.alpha_sr * p.gamma * weight(after, k)
        m.u[state, step.action] += p.alpha * (step.reward - m.u[state, step.action])
        return prediction, rpe
