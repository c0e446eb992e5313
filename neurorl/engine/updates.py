"""Helpers for rules. Traces, `alpha_neg` and `forget` live here and nowhere else."""

from typing import Any

from neurorl.engine._numba.compiler import unchecked
from neurorl.engine._numba.dual import either, matters
from neurorl.engine.learner import Number, Params, Step
from neurorl.engine.states import (
    add,
    add_trace,
    entry,
    extend_dense_trace,
    feature,
    is_dense,
    n_features,
    weight,
)


def update(p: Params, table: Any, step: Step, rpe: Number) -> None:
    """Move the step's entry in a table of states, or of states x actions, by `alpha` * rpe.

    Parameters
    ----------
    p : Params
        The parameters.
    table
        An array of states, or of states x actions.
    step : Step
        The present step.
    rpe : Number
        The prediction error. A negative one is learnt at the rate `alpha_neg`.

    Examples
    --------
    >>> class Delta(nrl.Learner):
    ...     def learn(p, m, step):
    ...         prediction = m.q[step.state, step.action]
    ...         nrl.update(p, m.q, step, step.reward - prediction)
    ...         return prediction, step.reward - prediction
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0, 0], "reward": 1.0}), Delta)
    """
    reinforce(p, table, step, either(rpe < 0, p.alpha_neg, p.alpha) * rpe)
    if matters(p.forget) and table.ndim == 2 and len(step.options) > 1:
        for other in step.options:
            rate = p.forget * (other != step.action)  # a branch here would be unpredictable
            for k in range(n_features(step.state)):
                at = entry(table, feature(step.state, k), other)
                resting = p.q0 * (k == 0 or not is_dense(step.state))  # the constant holds q0
                table[at] += rate * (resting - table[at])


def reinforce(p: Params, table: Any, step: Step, change: Number) -> None:
    """Add `change` to the step's entry, and to the trial's earlier ones by their traces.

    Parameters
    ----------
    p : Params
        The parameters.
    table
        An array of states, or of states x actions.
    step : Step
        The present step.
    change : Number
        Already multiplied by a learning rate.

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         nrl.reinforce(p, m.q, step, 0.5 * step.reward)
    ...         return 0.0, step.reward
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    trace = step.trace
    if not matters(p.lam):
        add(table, step.state, step.action, change)
    elif is_dense(step.state):
        add_trace(table, step.state, trace.table, change)
    else:
        for k in range(trace.length[0]):
            table[entry(table, trace.row[k], trace.action[k])] += change * trace.size[k]


def best(table: Any, state: Any, options: Any) -> Number:
    """The largest value among a state's available actions.

    Parameters
    ----------
    table
        An array of states x actions.
    state
        A state, as a rule is given it.
    options
        The actions that the state offers.

    Returns
    -------
    float
        max Q(state, ·).

    Examples
    --------
    >>> class Mine(nrl.Learner):
    ...     def learn(p, m, step):
    ...         return nrl.best(m.q, step.state, step.options), 0.0
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)
    """
    top = table[state, options[0]]
    for k in range(1, len(options)):
        top = max(top, table[state, options[k]])
    return top


@unchecked
def extend_trace(trace: Any, decay: Number, state: Any, action: int) -> None:
    """Accumulating traces, e ← γλe + x, kept as a list of the entries visited in this trial.

    With dense features every entry is listed, and `trace.table` shows them as states x actions.
    """
    if is_dense(state):
        extend_dense_trace(trace, decay, state, action)
        return
    for k in range(trace.length[0]):
        trace.size[k] *= decay
    for k in range(n_features(state)):
        row = feature(state, k)
        at = trace.place[row, action]
        if at >= trace.length[0] or trace.row[at] != row or trace.action[at] != action:
            at = trace.length[0]
            trace.length[0] += 1
            trace.place[row, action], trace.row[at], trace.action[at] = at, row, action
            trace.size[at] = 0.0
        trace.size[at] += weight(state, k)
