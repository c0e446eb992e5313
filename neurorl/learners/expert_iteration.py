import math

from neurorl.engine import Array, Learner, Memory, Number, Parameter, Params, State, Step
from neurorl.learners.learnt_model import MODEL, remember
from neurorl.learners.tabular import even_odds
from neurorl.learners.tree_search import ROOT, TREE, search


class ExpertIteration(Learner):
    """Tree search is the expert, and two tables are its apprentice (Anthony et al. 2017).

    The search runs in a learnt model, and the action that it tried most is taken; with
    `policy="softmax"`, actions go by tries ** beta. The apprentice's `prior` then moves toward the
    shares of tries, and its `v` toward the best action's worth. Both guide the next search.
    """

    name = "expert_iteration"
    policy = "greedy"
    has_likelihood = False  # counts of tries have no gradient
    parameters = {"exploration": Parameter(1.0, high=10.0, free=False, limits=(0.0, math.inf))}
    settings = {"n_simulations": 32}
    at_least = {"n_simulations": 2}
    arrays = {
        **MODEL,
        **TREE,
        "v": Array("states", start="q0"),
        "prior": Array("states", "actions", start=even_odds),
    }

    @staticmethod
    def plan(p: Params, m: Memory, state: State, options: list[int]) -> None:
        search(p, m, state)

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * math.log(m.tries[ROOT, action] + 1e-9)

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        remember(m, step)
        prediction, target = m.v[step.state], step.reward + p.gamma * m.v[step.next_state]
        rpe = target - prediction
        if len(step.options) > 1:
            target = -math.inf
            for action in step.options:
                share = m.tries[ROOT, action] / (p.n_simulations - 1)
                m.prior[step.state, action] += p.alpha * (share - m.prior[step.state, action])
                target = max(target, m.worth[ROOT, action])
        m.v[step.state] += p.alpha * (target - prediction)
        return prediction, rpe
