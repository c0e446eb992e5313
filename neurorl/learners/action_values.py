from neurorl.engine import Learner, Memory, Number, Params, State


class ActionValueLearner(Learner):
    """The base of rules that keep a value `q` for each action, and prefer the valuable ones."""

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return p.beta * m.q[state, action]
