import math

from neurorl.engine import Array, Learner, Memory, Number, Params, State, Step
from neurorl.learners.learnt_model import MODEL, remember
from neurorl.learners.tabular import is_end


def _reach(m: Memory, state: int, depth: int) -> int:
    """List in `near` the states that the model reaches within `depth` steps, nearest first."""
    m.near[0], m.distance[state], n_near, i = state, 0, 1, 0
    while i < n_near and m.distance[m.near[i]] < depth:
        s = m.near[i]
        for a in range(m.offered.shape[1]):
            for k in range(m.n_successors[s, a]):
                following = m.successor[s, a, k]
                if m.distance[following] < 0 and not is_end(m, following):
                    m.near[n_near], m.distance[following] = following, m.distance[s] + 1
                    n_near += 1
        i += 1
    return n_near


def _action_value(p: Params, m: Memory, s: int, a: int) -> Number:
    total = 0.0
    for k in range(m.n_successors[s, a]):
        total += m.arrivals[s, a, k] * m.v[m.successor[s, a, k]]
    return m.reward[s, a] + p.gamma * total / max(m.visits[s, a], 1)


def _state_value(p: Params, m: Memory, s: int) -> Number:
    top: Number = -math.inf
    for a in range(m.offered.shape[1]):
        if m.offered[s, a]:
            top = max(top, _action_value(p, m, s, a))
    return top


class RecedingHorizon(Learner):
    """Before each choice, find the best `horizon` steps in a learnt model, and take the first.

    A plan ends on the values `v` that earlier plans left, and an untried action is worth `q0`. The
    model takes an action's first reward whole, and later ones at the rate `alpha`.
    """

    name = "receding_horizon"
    settings = {"horizon": 5}
    at_least = {"horizon": 1}
    arrays = {
        **MODEL,
        "reward": Array("states", "actions", start="q0"),
        "v": Array("states", start="q0"),
        "fresh": Array("states"),
        "near": Array("states", dtype=int),
        "distance": Array("states", start=-1, dtype=int),
    }

    @staticmethod
    def plan(p: Params, m: Memory, state: State, options: list[int]) -> None:
        n_near = n_within = _reach(m, state, p.horizon - 1)
        for depth in range(p.horizon - 1, 0, -1):
            while m.distance[m.near[n_within - 1]] > depth:
                n_within -= 1
            for i in range(n_within):
                m.fresh[i] = _state_value(p, m, m.near[i])
            for i in range(n_within):
                m.v[m.near[i]] = m.fresh[i]
        for i in range(n_near):
            m.distance[m.near[i]] = -1

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * _action_value(p, m, state, action)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        s, a = step.state, step.action
        prediction = _action_value(p, m, s, a)
        rpe = step.reward + p.gamma * m.v[step.next_state] - prediction
        m.reward[s, a] += (p.alpha if m.visits[s, a] else 1.0) * (step.reward - m.reward[s, a])
        remember(m, step)
        m.v[s] = _state_value(p, m, s)
        return prediction, rpe
