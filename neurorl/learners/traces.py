from neurorl.engine import Number, Params, Step
from neurorl.engine._numba.dual import matters


def eligibility(p: Params, step: Step, state: int, action: int) -> Number:
    """The trace of one table entry, with the present step counted."""
    if not matters(p.lam):
        return 1.0 * (state == step.state and action == step.action)
    trace, at = step.trace, step.trace.place[state, action]
    listed = at < trace.length[0] and trace.row[at] == state and trace.action[at] == action
    return trace.size[at] if listed else 0.0
