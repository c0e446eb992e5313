from typing import Any

import numpy as np

from neurorl.engine import Array, Learner, Memory, Number, Params, State, Step, best

# Without any discount, dawdling can be worth as much as arriving.
DISCOUNT = 1 - 1e-4


def _optimal_values(task: Any) -> np.ndarray:
    if not hasattr(task, "solve"):
        raise ValueError(
            f"The oracle needs a task that is a table of outcomes; {task.name} is not."
        )
    return task.solve(DISCOUNT, task.max_steps).q


class Oracle(Learner):
    """Knows the task, acts on the values from value iteration, and learns nothing."""

    name = "oracle"
    policy = "greedy"
    arrays = {"q": Array("states", "actions", start=_optimal_values, dtype=float)}

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return m.q[state, action]

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.q[step.state, step.action]
        ahead = best(m.q, step.next_state, step.next_options)
        return prediction, step.reward + DISCOUNT * ahead - prediction
