"""A model of the task, counted from experience, for the rules that plan."""

from neurorl.engine import Array, Memory, Step, Task, integer
from neurorl.learners.tabular import OFFERED, is_end

MOST_SUCCESSORS = 32


def _n_successors(task: Task) -> int:
    return min(task.n_rows + 1, MOST_SUCCESSORS)


MODEL = {
    **OFFERED,
    "visits": Array("states", "actions", dtype=int),
    "mean_reward": Array("states", "actions", dtype=float),
    "n_successors": Array("states", "actions", dtype=int),
    "successor": Array("states", "actions", _n_successors, dtype=int),
    "arrivals": Array("states", "actions", _n_successors, dtype=int),  # they sum to `visits`
}


def remember(m: Memory, step: Step) -> None:
    """Count a step. Where the list of successors is full, a new one replaces the rarest."""
    s, a = step.state, step.action
    if is_end(m, s):
        return
    m.visits[s, a] += 1
    m.mean_reward[s, a] += (step.reward - m.mean_reward[s, a]) / m.visits[s, a]
    place = 0
    for k in range(m.n_successors[s, a]):
        if m.successor[s, a, k] == step.next_state:
            m.arrivals[s, a, k] += 1
            return
        place = k if m.arrivals[s, a, k] < m.arrivals[s, a, place] else place
    if m.n_successors[s, a] < m.successor.shape[2]:
        place = m.n_successors[s, a]
        m.n_successors[s, a] += 1
    m.successor[s, a, place] = step.next_state
    m.arrivals[s, a, place] += 1


def imagine(m: Memory, state: int, action: int) -> int:
    """Draw a next state for an action that has been tried."""
    left, k = integer(m.rng, m.visits[state, action]), 0
    while left >= m.arrivals[state, action, k]:
        left -= m.arrivals[state, action, k]
        k += 1
    return m.successor[state, action, k]
