from neurorl.engine import Learner, Memory, Number, Params, State, Step


class RandomPolicy(Learner):
    """The floor for any comparison: it chooses uniformly, predicts nothing and learns nothing."""

    name = "random"
    arrays = {}

    @staticmethod
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        return 0.0

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        return 0.0, step.reward
