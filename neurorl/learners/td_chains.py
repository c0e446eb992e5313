"""Representations with a chain of features after an event, one for each tick.

`m.chain[kind, age]` is the size of that feature. Beside the chains, one feature for each context
has the size `m.rest`, less `m.displaced` times the chains' total.
"""

import math
from collections.abc import Mapping

import numpy as np

from neurorl._checks import require_known
from neurorl.data.event_stream import START, Schedule, tick_of
from neurorl.engine import Array, Memory, Number, Parameter, Params, Task
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine.learner import StepWithInputs
from neurorl.learners.timed import n_kinds, n_subjects, timed
from neurorl.learners.timed_td import BEFORE, TimedTD, longest_delay, parameters, tau_of, td_rule

LONGEST_SPAN = 600.0  # seconds


@unchecked
def _value_at(m: Memory, channel: int, when: int) -> Number:
    n_chains, length = m.chain.shape
    value, rest = 0.0, m.rest[0]
    for kind in range(n_chains):
        age = m.age[when, kind]
        if age < length:
            value += m.chain[kind, age] * m.w[channel, kind * length + age]
            rest -= m.displaced[0] * m.chain[kind, age]
    if m.rest[0]:
        value += rest * m.w[channel, n_chains * length + m.context[when]]
    return value


@unchecked
def _add_features(m: Memory, table: np.ndarray, channel: int, amount: Number) -> None:
    n_chains, length = m.chain.shape
    rest = m.rest[0]
    for kind in range(n_chains):
        age = m.age[BEFORE, kind]
        if age < length:
            table[channel, kind * length + age] += amount * m.chain[kind, age]
            rest -= m.displaced[0] * m.chain[kind, age]
    if m.rest[0]:
        table[channel, n_chains * length + m.context[BEFORE]] += amount * rest


_learn = td_rule(_value_at, _add_features)


class Chains(TimedTD):
    rest, displaced = 0.0, 0.0
    learn = staticmethod(_learn)

    def length(self, task: Task) -> int:
        """Of a chain, in ticks."""
        if (span := self.settings["span"]) == 0:
            return longest_delay(timed(task)) + 2
        if not 0 < span <= LONGEST_SPAN:
            raise ValueError(f"span must be from 0 to {LONGEST_SPAN:g} s; got {span}.")
        return tick_of(span, timed(task).tick)

    def chain(self, task: Task) -> np.ndarray:
        return np.ones(1)

    def n_weights(self, task: Task) -> int:
        return n_kinds(task) * self.length(task) + timed(task).n_contexts

    def tables(self) -> dict[str, Array]:
        return {
            "chain": Array(n_kinds, self.length, start=self.chain, dtype=float),
            "rest": Array(start=self.rest, dtype=float),
            "displaced": Array(start=self.displaced, dtype=float),
        }


class SerialCompound(Chains):
    """TD over a complete serial compound: a feature for each tick since each cue.

    span: the seconds that a chain lasts. With 0 it ends with the trial, two ticks after the latest
        reward that a cue predicts.
    until_next_event: rewards start chains too, and every event ends the chain before it, as in
        Jeong et al. 2022. The span is then 120 s unless it is given.
    """

    name = "td_csc"
    parameters = parameters(alpha=0.05, tau=tau_of(0.95))
    settings = {"span": 0.0, "until_next_event": False}

    def length(self, task: Task) -> int:
        if self.settings["until_next_event"] and self.settings["span"] == 0:
            return tick_of(120.0, timed(task).tick)
        return super().length(task)

    def leaves_trace(self, task: Task) -> np.ndarray:
        return timed(task).is_cue | self.ends_others(task)

    def ends_others(self, task: Task) -> np.ndarray:
        return (timed(task).omits < 0) & self.settings["until_next_event"]


class CueContext(Chains):
    """A serial compound for each cue, and a feature for the context that is always on.

    Uncued rewards raise the context's value, and so shrink the cue's error (Qian et al. 2025).

    span: as for `td_csc`.
    """

    name = "td_context"
    parameters = parameters(alpha=0.1, tau=tau_of(0.925))
    settings = {"span": 0.0}
    rest = 1.0


class BeliefStates(Chains):
    """TD over the belief that a reward is still to come (Starkweather et al. 2017).

    The hidden state is the tick since a cue that will be rewarded, or else the interval between
    trials. A reward ends the trial, and a cue starts a new one. So the belief depends only on the
    last cue and its age, and Bayes' rule is worked out once for each.

    delays: what the animal expects, {cue: {seconds: probability of reward then}}. By default it is
        what the animal's own events show.
    trial_interval: the mean seconds between one kind of cue's trials; with 0, the animal's.
    """

    name = "td_belief"
    parameters = parameters(alpha=0.1, tau=tau_of(0.98))
    settings = {"delays": None, "trial_interval": 0.0}
    inputs = [*TimedTD.inputs, "subject_number"]
    rest, displaced = 1.0, 1.0

    @staticmethod
    def learn(p: Params, m: Memory, step: StepWithInputs) -> tuple[Number, Number]:
        if step.state == START:
            for kind in range(m.chain.shape[0]):
                for age in range(m.chain.shape[1]):
                    m.chain[kind, age] = m.beliefs[int(step.subject_number), kind, age]
        return _learn(p, m, step)

    def tables(self) -> dict[str, Array]:
        beliefs = Array(n_subjects, n_kinds, self.length, start=self._all_beliefs, dtype=float)
        return super().tables() | {"beliefs": beliefs}

    def _delays(self, task: Task, schedule: Schedule) -> np.ndarray:
        world, given = timed(task), self.settings["delays"]
        if given is None:
            return np.pad(schedule.delays, [(0, 0), (0, 100)])[:, : longest_delay(world) + 1]
        if not (isinstance(given, Mapping) and all(isinstance(x, Mapping) for x in given.values())):
            raise ValueError(f"delays must be like {{'cue': {{1.2: 0.4, 2.0: 0.5}}}}; got {given}.")
        delays = np.zeros((len(world.kinds), tick_of(LONGEST_SPAN, world.tick) + 1))
        for cue, chances in given.items():
            cues = [kind for kind, is_cue in zip(world.kinds, world.is_cue, strict=True) if is_cue]
            row = delays[world.kinds.index(require_known("cue", cue, cues))]
            for seconds, chance in chances.items():
                if not (0 < seconds <= LONGEST_SPAN and 0 <= chance <= 1 + 1e-9 - row.sum()):
                    raise ValueError(
                        f"The delays of {cue!r} must be positive seconds, with probabilities that "
                        f"sum to at most 1; got {chances}."
                    )
                row[max(round(seconds / world.tick), 1)] += chance
        return delays[:, : np.flatnonzero(delays.any(axis=0)).max(initial=1) + 1]

    def length(self, task: Task) -> int:
        return self._delays(task, timed(task).schedules()[0]).shape[1] - 1

    def _all_beliefs(self, task: Task) -> np.ndarray:
        return np.array([self._beliefs(task, own) for own in timed(task).schedules()])

    def _beliefs(self, task: Task, schedule: Schedule) -> np.ndarray:
        """P(in the trial | the cue, and nothing for so many ticks since)."""
        world, delays = timed(task), self._delays(task, schedule)
        rates, paid = schedule.rates * world.is_cue, np.minimum(delays.sum(axis=1), 1)
        if self.settings["trial_interval"] > 0:
            rates = world.is_cue * world.tick / self.settings["trial_interval"]
        stays = max(1 - rates @ paid, 0)  # between trials, for one more tick
        silent = stays * max(1 - rates @ (1 - paid), 0)  # and without an unrewarded cue
        still_due = np.cumsum(delays[:, :0:-1], axis=1)[:, ::-1]
        omitted = (1 - paid[:, None]) * stays * silent ** np.arange(still_due.shape[1])
        return still_due / np.maximum(still_due + omitted, 1e-300)

    def ends_others(self, task: Task) -> np.ndarray:
        return timed(task).omits < 0


TIMESCALES = 0.25 * 2.0 ** np.arange(13)  # seconds


def _spread_discounts(p: Params, m: Memory) -> None:
    total = 0.0
    for channel in range(len(TIMESCALES)):
        m.gamma[channel] = math.exp(-m.tick[0] / TIMESCALES[channel])
        relative = p.tau / TIMESCALES[channel]
        # The gamma density of the rate's logarithm, in which the grid is even.
        m.share[channel] = math.exp(p.shape * (math.log(relative) - relative))
        total += m.share[channel]
    for channel in range(len(TIMESCALES)):
        m.share[channel] /= total


class Timescales(Chains):
    """Serial compounds side by side, with time constants from 0.25 to 1,024 s (Masset et al. 2025).

    Their errors are `channel_rpe_0`, ... and `rpe` mixes them. The mixture's rates of discount have
    a gamma distribution with the mean 1 / `tau`. A `shape` of 1 discounts a delay d by
    1 / (1 + d / tau), and a large one by exp(-d / tau).

    span: as for `td_csc`.
    """

    name = "td_timescales"
    parameters = {
        **parameters(alpha=0.05, tau=tau_of(0.95)),
        "shape": Parameter(1.0, 0.5, 8.0, free=False, knee=0.5),
    }
    settings = {"span": 0.0}
    n_channels = len(TIMESCALES)
    learn = staticmethod(
        td_rule(_value_at, _add_features, set_discounts=_spread_discounts, emits_channels=True)
    )

    def tables(self) -> dict[str, Array]:
        return super().tables() | {"channel_rpe": Array(self.n_channels, emit=True)}
