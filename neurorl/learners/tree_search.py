"""Monte-Carlo tree search in a learnt model, guided by a `prior` policy and state values `v`."""

import math

from neurorl.engine import Array, Memory, Params, uniform
from neurorl.learners.learnt_model import imagine
from neurorl.learners.tabular import is_end

ROOT, NONE = 0, -1

# Each simulation adds at most one node, and the first adds the root.
TREE = {
    "node_state": Array("n_simulations", dtype=int),
    "parent": Array("n_simulations", 2, dtype=int),  # the node and the action that lead here
    "sibling": Array("n_simulations", dtype=int),  # another outcome of that action
    "child": Array("n_simulations", "actions", dtype=int),
    "tries": Array("n_simulations", "actions", dtype=int),
    "worth": Array("n_simulations", "actions", dtype=float),  # the mean return of those tries
    "n_nodes": Array(dtype=int),
}


def search(p: Params, m: Memory, state: int) -> None:
    """Grow a tree from the state. The result is in `tries[ROOT]` and `worth[ROOT]`."""
    m.n_nodes[0] = 0
    _add_node(p, m, state, NONE, 0)
    for _ in range(p.n_simulations - 1):
        node, action, beyond = _descend(p, m)
        while node != NONE:
            beyond = m.mean_reward[m.node_state[node], action] + p.gamma * beyond
            m.tries[node, action] += 1
            m.worth[node, action] += (beyond - m.worth[node, action]) / m.tries[node, action]
            node, action = m.parent[node, 0], m.parent[node, 1]


def _descend(p: Params, m: Memory) -> tuple[int, int, float]:
    """Walk to the edge of the tree. Gives the last node, its action, and the value beyond."""
    node = ROOT
    while True:
        state, action = m.node_state[node], _select(p, m, node)
        if m.visits[state, action] == 0:
            return node, action, p.q0
        following, child = imagine(m, state, action), m.child[node, action]
        if is_end(m, following):
            return node, action, 0.0
        while child != NONE and m.node_state[child] != following:
            child = m.sibling[child]
        if child == NONE:
            _add_node(p, m, following, node, action)
            return node, action, m.v[following]
        node = child


def _add_node(p: Params, m: Memory, state: int, parent: int, action: int) -> None:
    """Until it is tried, each action is worth what one step of the model predicts."""
    node = m.n_nodes[0]
    m.n_nodes[0] += 1
    m.node_state[node], m.parent[node, 0], m.parent[node, 1] = state, parent, action
    if parent != NONE:
        m.sibling[node], m.child[parent, action] = m.child[parent, action], node
    for a in range(m.tries.shape[1]):
        ahead = p.q0 if m.visits[state, a] == 0 else 0.0
        for k in range(m.n_successors[state, a]):
            ahead += m.arrivals[state, a, k] / m.visits[state, a] * m.v[m.successor[state, a, k]]
        m.worth[node, a] = m.mean_reward[state, a] + p.gamma * ahead
        m.tries[node, a], m.child[node, a] = 0, NONE


def _select(p: Params, m: Memory, node: int) -> int:
    """PUCT (Silver et al. 2017). The bonus scales with the node's spread of values."""
    state, low, high, total = m.node_state[node], math.inf, -math.inf, 1
    for a in range(m.tries.shape[1]):
        if m.offered[state, a]:
            low, high = min(low, m.worth[node, a]), max(high, m.worth[node, a])
            total += m.tries[node, a]
    bonus = p.exploration * math.sqrt(total) * (high - low if high > low else 1.0)
    chosen, top, n_tied = 0, -math.inf, 0
    for a in range(m.tries.shape[1]):
        merit = m.worth[node, a] + bonus * m.prior[state, a] / (1 + m.tries[node, a])
        if m.offered[state, a] and merit >= top:
            n_tied = n_tied + 1 if merit == top else 1
            if n_tied == 1 or uniform(m.rng) * n_tied < 1:
                chosen, top = a, merit
    return chosen
