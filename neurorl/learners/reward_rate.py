import math

from neurorl.data.event_stream import START
from neurorl.engine import Array, Memory, Number, Parameter, Params
from neurorl.engine.learner import StepWithInputs
from neurorl.learners.timed import TimedLearner


class RewardRate(TimedLearner):
    """A leaky average of reward a second (Hamid et al. 2016), as the readout `reward_rate`.

    ρ decays with the time constant `tau` and rises by reward / tau. The `prediction` is the reward
    that ρ promised since the last row, so `rpe` is the average-reward error of Daw et al. 2006
    without its values of states.
    """

    name = "reward_rate"
    readouts = ("rpe", "reward_rate")
    inputs = ["time"]
    parameters = {"tau": Parameter(100.0, 10.0, 2000.0, knee=10.0, limits=(1e-3, math.inf))}
    arrays = {"reward_rate": Array(emit=True), "time": Array(dtype=float)}

    @staticmethod
    def learn(p: Params, m: Memory, step: StepWithInputs) -> tuple[Number, Number]:
        elapsed = 0.0 if step.state == START else step.time - m.time[0]
        prediction = -m.reward_rate[0] * p.tau * math.expm1(-elapsed / p.tau)
        rpe = step.reward - prediction
        m.reward_rate[0] += rpe / p.tau
        m.time[0] = step.time
        return prediction, rpe
