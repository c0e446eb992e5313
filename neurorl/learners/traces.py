from neurorl.engine import Number, Params, State, Step, Task, feature, n_features, weight
from neurorl.engine._numba.dual import matters
from neurorl.engine.states import is_dense


def require_traceable(task: Task) -> None:
    """For rules that read single traces, which they cannot do for a list of features."""
    if task.n_active:
        raise ValueError(
            f"This learner needs a tabular or a continuous task, but {task.name} lists features."
        )


def eligibility(p: Params, step: Step, state: State, action: int) -> Number:
    """The trace of a state and an action, e·φ, with the present step counted."""
    if is_dense(state):
        if matters(p.lam):
            return step.trace.table[state, action]
        overlap = 0.0
        for k in range(n_features(state) if action == step.action else 0):
            overlap += weight(state, k) * weight(step.state, k)
        return overlap
    row = feature(state, 0)
    if not matters(p.lam):
        return 1.0 * (row == feature(step.state, 0) and action == step.action)
    trace, at = step.trace, step.trace.place[row, action]
    listed = at < trace.length[0] and trace.row[at] == row and trace.action[at] == action
    return trace.size[at] if listed else 0.0
