import math
from dataclasses import replace
from typing import Any

from neurorl.engine import Array, Memory, Number, Parameter, Params, State, Step, Task
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine._numba.vectors import flat
from neurorl.engine.parameters import COMMON
from neurorl.engine.states import add, recall, remember
from neurorl.learners.policy_gradient import SoftmaxActor
from neurorl.learners.shuffling import shuffle
from neurorl.learners.traces import require_traceable

BETA_1, BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-5
preference = SoftmaxActor.preference


def _state_size(task: Task) -> int:
    require_traceable(task)
    return task.table_length if task.basis else 1


@unchecked
def _adam(table: Any, gradient: Any, mean: Any, square: Any, rate: float, share: float) -> None:
    """Ascend by `share` of the summed gradient, which is then cleared (Kingma & Ba 2015)."""
    table, gradient, mean, square = flat(table), flat(gradient), flat(mean), flat(square)
    for k in range(len(table)):
        g = share * gradient[k]
        m = BETA_1 * mean[k] + (1 - BETA_1) * g
        v = BETA_2 * square[k] + (1 - BETA_2) * g * g
        table[k] += rate * m / (math.sqrt(v) + ADAM_EPSILON)
        gradient[k], mean[k], square[k] = 0.0, m, v


def _add_gradients(p: Params, m: Memory, state: State, t: int) -> None:
    """Those of stored step t: the clipped objective with the entropy, and the critic's error."""
    log_p, top, total, entropy = m.log_policy, -math.inf, 0.0, 0.0
    for b in range(len(log_p)):
        log_p[b] = preference(p, m, state, b) if m.offered[t, b] else -1e300
        top = max(top, log_p[b])
    for b in range(len(log_p)):
        total += math.exp(log_p[b] - top)
    for b in range(len(log_p)):
        log_p[b] = log_p[b] - top - math.log(total)
        entropy -= math.exp(log_p[b]) * log_p[b]
    ratio, advantage = math.exp(log_p[m.action[t]]) / m.chance[t], m.advantage[t]
    clipped = min(max(ratio, 1 - p.clip), 1 + p.clip)
    push = ratio * advantage if ratio * advantage <= clipped * advantage else 0.0
    for b in range(len(log_p)):
        chance = math.exp(log_p[b])
        slope = push * ((b == m.action[t]) - chance) - p.entropy * chance * (log_p[b] + entropy)
        add(m.h_gradient, state, b, slope)
    add(m.v_gradient, state, 0, advantage + m.value[t] - m.v[state])


def _optimise(p: Params, m: Memory, like: State) -> None:
    for t in range(p.horizon - 2, -1, -1):  # each TD error becomes an advantage
        m.advantage[t] += p.gamma * p.gae * m.continues[t] * m.advantage[t + 1]
    for _ in range(p.epochs):
        shuffle(m.rng, m.shuffled, p.horizon)
        for first in range(0, p.horizon, p.batch):
            n = min(p.batch, p.horizon - first)
            for k in range(first, first + n):
                _add_gradients(p, m, recall(m.state, m.shuffled[k], like), m.shuffled[k])
            m.n_updates[0] += 1
            age = float(m.n_updates[0])
            rate = p.alpha * math.sqrt(1 - BETA_2**age) / (1 - BETA_1**age)
            _adam(m.h, m.h_gradient, m.h_mean, m.h_square, rate, 1 / n)
            _adam(m.v, m.v_gradient, m.v_mean, m.v_square, rate, 1 / n)


class PPO(SoftmaxActor):
    """Proximal policy optimisation (Schulman et al. 2017), linear or tabular, with Adam.

    horizon: the steps collected, across trials, between updates.
    epochs, batch: the passes through them, and the size of a minibatch.

    Advantages are GAE(`gamma`, `gae`), and are not normalised. `clip` bounds the ratio of the new
    policy to the old, and `entropy` weighs the policy's entropy.
    """

    name = "ppo"
    has_likelihood = False
    settings = {**SoftmaxActor.settings, "horizon": 128, "epochs": 4, "batch": 32}
    at_least = {"horizon": 1, "epochs": 1, "batch": 1}
    parameters = {
        "beta": SoftmaxActor.parameters["beta"],
        "alpha": replace(COMMON["alpha"], default=0.03),
        "gae": Parameter(0.95),
        "clip": Parameter(0.2),
        "entropy": Parameter(0.0),
    }
    arrays = {
        **SoftmaxActor.arrays,
        **{f"h_{name}": Array("states", "actions") for name in ("gradient", "mean", "square")},
        **{f"v_{name}": Array("states") for name in ("gradient", "mean", "square")},
        "state": Array("horizon", _state_size, dtype=float),
        "offered": Array("horizon", "actions", dtype=int),
        **{name: Array("horizon", dtype=float) for name in ("chance", "value", "advantage")},
        **{name: Array("horizon", dtype=int) for name in ("action", "continues", "shuffled")},
        **{name: Array(dtype=int) for name in ("n_stored", "n_updates")},
        "log_policy": Array("actions", dtype=float),
    }

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction, t = m.v[step.state], m.n_stored[0]
        rpe = step.reward + p.gamma * m.v[step.next_state] - prediction
        remember(m.state, t, step.state)
        m.action[t], m.chance[t] = step.action, step.policy[step.action]
        m.value[t], m.advantage[t] = prediction, rpe
        m.continues[t] = not (step.terminal or step.truncated)
        for b in range(m.offered.shape[1]):
            m.offered[t, b] = 0
        for b in step.options:
            m.offered[t, b] = 1
        m.n_stored[0] = (t + 1) % p.horizon
        if m.n_stored[0] == 0:
            _optimise(p, m, step.state)
        return prediction, rpe
