from dataclasses import replace

import numpy as np

from neurorl.engine import Array, Learner, Memory, Number, Parameter, Params, State, Step, Task
from neurorl.engine.parameters import COMMON
from neurorl.learners.tabular import even_odds


def even_beliefs(task: Task) -> np.ndarray:
    if task.n_features or task.max_steps > 2 or task.n_actions < 2:
        raise ValueError(
            "hidden_state needs a task like bandit, whose one choice is paid at once; "
            f"{task.name} is not one."
        )
    return even_odds(task)


def win_chance(p: Params, m: Memory, state: State, action: int) -> Number:
    good = m.belief[state, action]
    return good * p.reliability + (1 - good) * (1 - p.reliability)


def expected(p: Params, m: Memory, state: State, action: int) -> Number:
    return m.payoff[0] + (m.payoff[1] - m.payoff[0]) * win_chance(p, m, state, action)


class HiddenState(Learner):
    """Bayesian inference about which of a state's actions is the good one, as in a reversal task.

    The good action wins (pays more than 0) with probability `reliability`, each other with 1 minus
    that, and after each visit the role moves with probability `hazard`. Choices follow the chance
    of a win; values weigh it by the latest win and loss. A state without a choice has a TD value.
    """

    name = "hidden_state"
    parameters = {
        "alpha": replace(COMMON["alpha"], free=False),
        "beta": replace(COMMON["beta"], unit=0, limits=(0.0, np.inf)),
        "hazard": Parameter(0.05, 0.001, 0.5, knee=0.02, limits=(1e-9, 0.999)),
        "reliability": Parameter(0.8, 0.5, 0.999, limits=(0.5, 1.0)),
    }
    arrays = {
        "belief": Array("states", "actions", start=even_beliefs),
        "v": Array("states"),
        "payoff": Array(2, dtype=float),
    }

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * win_chance(p, m, state, action)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        state, n = step.state, len(step.options)
        ahead = m.v[step.next_state]
        if len(step.next_options) > 1:
            ahead = expected(p, m, step.next_state, step.next_options[0])
            for action in step.next_options:
                ahead = max(ahead, expected(p, m, step.next_state, action))
        prediction = expected(p, m, state, step.action) if n > 1 else m.v[state]
        rpe = step.reward + p.gamma * ahead - prediction
        if n == 1:
            m.v[state] += p.alpha * rpe
            return prediction, rpe
        won, chance = step.reward > 0, win_chance(p, m, state, step.action)
        for action in step.options:
            likelihood = p.reliability if (action == step.action) == won else 1 - p.reliability
            posterior = m.belief[state, action] * likelihood / (chance if won else 1 - chance)
            m.belief[state, action] = posterior + p.hazard * (1 - n * posterior) / (n - 1)
        m.payoff[int(won)] = step.reward
        return prediction, rpe
