from typing import Any

from neurorl.engine import Array, Learner, Memory, Number, Params, State, Step, Task, feature
from neurorl.engine._numba.dual import matters
from neurorl.engine._numba.vectors import add_scaled, scale
from neurorl.engine.states import add, is_dense
from neurorl.learners.actor_critic import ActorCritic, criticise
from neurorl.learners.traces import eligibility, require_traceable


def add_score(table: Any, step: Step, amount: Number) -> None:
    """table += amount * ∇ log π, where the gradient for action b is (1[b = action] - π(b)) φ."""
    for b in step.options:
        add(table, step.state, b, amount * ((b == step.action) - step.policy[b]))


def follow_trace(p: Params, table: Any, trace: Any, step: Step, change: Number) -> None:
    """table += change * e, where e ← γλe + ∇ log π is kept whole in `trace`."""
    add_score(trace, step, 1.0)
    add_scaled(table, change, trace)
    scale(trace, p.gamma * p.lam * (not (step.terminal or step.truncated)))


def follow_gradient(p: Params, m: Memory, step: Step, change: Number) -> None:
    """h += change * e, where e ← γλe + ∇ log π.

    In a table, few states have a trace. Each entry of the engine's trace then needs only the mean
    of π over its visits, weighted as they are in the trace.
    """
    row = feature(step.state, 0)
    if not matters(p.lam) or (row == len(m.h) - 1 and not is_dense(step.state)):
        add_score(m.h, step, change)
        return
    if is_dense(step.state):
        follow_trace(p, m.h, m.policy_trace, step, change)
        return
    share = 1 / eligibility(p, step, step.state, step.action)
    for b in step.options:
        mean = m.mean_chance[row, step.action, b]
        m.mean_chance[row, step.action, b] += share * (step.policy[b] - mean)
    for k in range(step.trace.length[0]):
        s, a, amount = step.trace.row[k], step.trace.action[k], change * step.trace.size[k]
        m.h[s, a] += amount
        for b in range(m.h.shape[1]):
            m.h[s, b] -= amount * m.mean_chance[s, a, b]


def _rows_if_tabular(task: Task) -> int:
    require_traceable(task)
    return 0 if task.basis else task.table_length


def _actions_if_continuous(task: Task) -> int:
    return task.n_actions if task.basis else 0


class SoftmaxActor(Learner):
    """The base of rules with a critic `v`, and a policy that is the softmax of `h`.

    max_logit: if above 0, logits are clipped to plus and minus this.
    """

    settings: dict[str, Any] = {"max_logit": 0.0}
    parameters = {name: ActorCritic.parameters[name] for name in ("beta", "eta")}
    arrays = ActorCritic.arrays

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        logit = p.beta * m.h[state, action]
        return min(max(logit, -p.max_logit), p.max_logit) if p.max_logit > 0 else logit


class PolicyGradient(SoftmaxActor):
    """An actor-critic whose actor follows ∇ log π, with traces (Sutton & Barto 2018, 13.6)."""

    name = "policy_gradient"
    arrays = {
        **SoftmaxActor.arrays,
        "policy_trace": Array("states", _actions_if_continuous),
        "mean_chance": Array(_rows_if_tabular, "actions", "actions"),
    }

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, rpe = criticise(p, m, step)
        follow_gradient(p, m, step, p.eta * rpe)
        return prediction, rpe
