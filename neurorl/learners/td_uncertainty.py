import math

import numpy as np

from neurorl.data.event_stream import START
from neurorl.engine import Array, Memory, Number, Params, Task
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine.learner import StepWithInputs
from neurorl.learners.timed import n_kinds, n_subjects, timed
from neurorl.learners.timed_td import (
    BEFORE,
    NOW,
    TimedTD,
    longest_delay,
    parameters,
    tau_of,
    td_rule,
)

N_CERTAIN = 3  # the last states before a reward, which are seen clearly even before feedback
_SAME_DELAY = 0.75  # of the longest; a delay that varies leaves the subjects' latest a little apart


def _latest(delays: np.ndarray) -> int:
    return int(delays.nonzero()[0][-1])


@unchecked
def _value_at(m: Memory, channel: int, when: int) -> Number:
    n, value = m.x.shape[2], 0.0
    for kind in range(len(m.due)):
        age = m.age[when, kind]
        if age < m.due[kind]:
            for i in range(n):
                value += m.x[when, kind, age, i] * m.w[channel, kind * n + i]
    return value


@unchecked
def _add_features(m: Memory, table: np.ndarray, channel: int, amount: Number) -> None:
    for kind in range(len(m.due)):
        age, first = m.age[BEFORE, kind], kind * m.x.shape[2]
        if age < m.due[kind]:
            for i in range(m.due[kind]):
                table[channel, first + i] += amount * m.x[BEFORE, kind, age, i]


@unchecked
def _correct(p: Params, m: Memory, channel: int) -> None:
    """Feedback narrows the kernel, which lowers a convex value. This decay undoes that bias."""
    for kind in range(len(m.due)):
        age, first = m.age[BEFORE, kind], kind * m.x.shape[2]
        if p.corrects and age < m.due[kind] - N_CERTAIN:
            bias = math.expm1((p.before_feedback**2 - p.after_feedback**2) / (2 * p.tau**2))
            for i in range(m.due[kind]):
                m.w[channel, first + i] *= 1 - m.rate[0] * bias * m.x[BEFORE, kind, age, i]


_learn = td_rule(_value_at, _add_features, _correct)


class StateUncertainty(TimedTD):
    """TD with an uncertain sense of the time since a cue, which ramps (Mikhael et al. 2022).

    The state being left is a narrow Gaussian over the ticks of the delay, and the next a wide one.
    The two ticks after a cue's latest reward keep that cue's expected reward as their weight.

    before_feedback, after_feedback: the Gaussians' standard deviations, in seconds.
    corrects: whether the weights decay to make up for the difference. Without it there is no ramp.
    """

    name = "td_uncertainty"
    parameters = parameters(alpha=0.1, tau=tau_of(0.9))
    settings = {"before_feedback": 0.6, "after_feedback": 0.02, "corrects": True}
    inputs = [*TimedTD.inputs, "subject_number"]

    @staticmethod
    def learn(p: Params, m: Memory, step: StepWithInputs) -> tuple[Number, Number]:
        if step.state == START:
            n = m.x.shape[2]
            for kind in range(len(m.due)):
                for i in range(m.due[kind], n):
                    m.w[0, kind * n + i] = m.expected[int(step.subject_number), kind]
        return _learn(p, m, step)

    def _n_states(self, task: Task) -> int:
        return longest_delay(timed(task)) + 2

    def n_weights(self, task: Task) -> int:
        return n_kinds(task) * self._n_states(task)

    def _due(self, task: Task) -> np.ndarray:
        """The tick of each cue's latest reward, which all subjects must share."""
        world, due = timed(task), []
        for kind, pooled in enumerate(world.delays):
            due.append(_latest(pooled) if pooled.any() else longest_delay(world))
            own = [_latest(x.delays[kind]) for x in world.schedules() if x.delays[kind].any()]
            if pooled.any() and own and min(own) + 1 < _SAME_DELAY * max(own):
                raise ValueError(
                    f"{self.name} needs one delay for each cue, but {world.kinds[kind]!r} pays "
                    f"within {min(own) * world.tick:.2g} s in one subject and "
                    f"{max(own) * world.tick:.2g} s in another. Give it such groups apart."
                )
        return np.array(due)

    def _expected(self, task: Task) -> np.ndarray:
        """Subjects x kinds: the mean reward that follows."""
        world = timed(task)
        chances = np.array([own.delays.sum(axis=1) for own in world.schedules()])
        return chances * world.sizes[world.rewarding].mean()

    def tables(self) -> dict[str, Array]:
        if not 0 < self.settings["after_feedback"] <= self.settings["before_feedback"]:
            raise ValueError("after_feedback must be positive, and at most before_feedback.")
        n = self._n_states
        return {
            "expected": Array(n_subjects, n_kinds, start=self._expected, dtype=float),
            "due": Array(n_kinds, start=self._due, dtype=int),
            "x": Array(2, n_kinds, n, n, start=self._kernels, dtype=float),
        }

    def _kernels(self, task: Task) -> np.ndarray:
        states, due = np.arange(self._n_states(task)), self._due(task)[:, None]
        widths = np.full((2, len(due), len(states)), self.settings["after_feedback"])
        widths[NOW][states < due - N_CERTAIN] = self.settings["before_feedback"]
        distances = (states[:, None] - states) * timed(task).tick
        kernels = np.exp(-0.5 * (distances / widths[..., None]) ** 2)
        kernels *= (states < due + 2)[:, None, :]
        return kernels / np.maximum(kernels.sum(axis=-1, keepdims=True), 1e-300)
