import numpy as np

from neurorl.engine import Array, Learner, Memory, Number, Parameter, Params, State, Step, Task
from neurorl.learners.sarsa import Sarsa

model_free = Sarsa.learn


def transitions(task: Task) -> np.ndarray:
    if task.n_actions != 2 or task.n_features:
        raise ValueError(f"hybrid needs a task like two_step, with two actions; got {task.name}.")
    return task.transitions()


def net_value(p: Params, m: Memory, state: State, action: int) -> Number:
    """w·Q_MB + (1 − w)·Q_MF. The two are one for an action that ends the trial."""
    end = m.t.shape[2] - 1
    trust = 1.0 if p.knows_transitions else 0.5 + 0.5 * np.sign(m.evidence[0])
    planned = m.t[state, action, end] * m.q[state, action]
    for after in range(end):
        chance = trust * m.t[state, action, after] + (1 - trust) * m.t[state, 1 - action, after]
        planned += chance * p.gamma * max(m.q[after, 0], m.q[after, 1])
    return p.w * planned + (1 - p.w) * m.q[state, action]


class Hybrid(Learner):
    """Model-based and SARSA(λ) values, mixed by `w` (Daw et al. 2011).

    Unless it `knows_transitions`, it takes whichever of the task's table and its mirror image has
    explained more transitions so far, and their mean at a tie. `rpe` is the model-free error, and
    `net_rpe` that of the mixed values.
    """

    name = "hybrid"
    parameters = {"w": Parameter(0.5)}
    settings = {"knows_transitions": False}
    arrays = {
        **Sarsa.arrays,
        "t": Array("states", "actions", "states", start=transitions, dtype=float),
        "evidence": Array(dtype=float),
        "net_rpe": Array(emit=True),
    }

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * net_value(p, m, state, action)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        state, action, after = step.state, step.action, step.next_state
        ahead = net_value(p, m, after, step.next_action)
        m.net_rpe[0] = step.reward + p.gamma * ahead - net_value(p, m, state, action)
        m.evidence[0] += np.sign(m.t[state, action, after] - m.t[state, 1 - action, after])
        return model_free(p, m, step)
