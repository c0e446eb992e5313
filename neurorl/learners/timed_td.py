"""TD(λ) in continuous time: one rule, for every representation of the time since events.

At each tick, with features x and γ = exp(-tick / tau),

    δ = r + γ·wᵀx(now) - wᵀx(before);   e ← γλe + x(before);   w += αδe

A step runs the ticks up to its own time, and reports the last. `m.age[when, kind]` counts the ticks
since each kind of event, and a representation turns those ages into features.

Where a response was measured over a window, its step runs on through that window. `nearby_rpe` is
then what the ticks around the event add to the response.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neurorl.data.event_stream import START, TimedTask, tick_of, ticks_ended
from neurorl.data.windows import WINDOW_COLUMNS
from neurorl.engine import Array, Memory, Number, Parameter, Params, Step, Task
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine._numba.dual import matters
from neurorl.engine.learner import StepWithInputs
from neurorl.learners.nearby_errors import n_errors, nearby_error
from neurorl.learners.timed import SPACING, TICK, TimedLearner, n_kinds, spaced, stretch, timed

BEFORE, NOW = 0, 1
LONG_AGO = 2**40  # the age of an event that has left no feature
DIVERGED = 1000.0  # an error of so many times the largest reward


def parameters(alpha: float, tau: float, lam: float = 0.0) -> dict[str, Parameter]:
    """With the defaults of one paper."""
    return {
        "alpha": Parameter(alpha, 1e-4, 0.5, knee=1e-4, limits=(0, 1)),
        "tau": Parameter(tau, 0.5, 100.0, knee=0.5, limits=(1e-3, math.inf)),
        "lam": Parameter(lam, free=False),
        "decay": Parameter(0.0, 0.0, 1.0, free=False, knee=1e-4, limits=(0, math.inf)),
        "spacing": SPACING,
    }


def tau_of(gamma: float) -> float:
    """The time constant of a discount that was published for ticks of 0.2 s."""
    return -0.2 / math.log(gamma)


class TimedTD(TimedLearner):
    """The base of the representations. Each gives its size, its tables, and `learn = td_rule(...)`.

    Most have one channel. Several are so many learners side by side, each with its own discount.
    """

    inputs = ["time", "reward_interval", "context_number", *WINDOW_COLUMNS]
    readouts = ("rpe", "mixture")
    n_channels = 1

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.arrays = {
            "nearby_rpe": Array(emit=True),
            "errors": Array(n_errors),
            "tick": TICK,
            "clock": Array(dtype=int),  # the last tick that was run
            "age": Array(2, n_kinds, start=LONG_AGO, dtype=int),
            "context": Array(2, dtype=int),
            "leaves_trace": Array(n_kinds, start=self.leaves_trace, dtype=int),
            "ends_others": Array(n_kinds, start=self.ends_others, dtype=int),
            "largest": Array(dtype=float),
            "has_diverged": Array(dtype=int),
            "rate": Array(),
            "kept": Array(),  # of each weight, after a tick
            "gamma": Array(self.n_channels),
            "share": Array(self.n_channels, start=1.0),
            "last_value": Array(self.n_channels),
            "w": Array(self.n_channels, self.n_weights),
            "e": Array(self.n_channels, self.n_weights),
            **self.tables(),
        }

    def n_weights(self, task: Task) -> int:
        raise NotImplementedError

    def tables(self) -> dict[str, Array]:
        raise NotImplementedError

    def leaves_trace(self, task: Task) -> np.ndarray:
        """Which kinds of event have features."""
        return timed(task).is_cue

    def ends_others(self, task: Task) -> np.ndarray:
        """Which kinds of event clear the features of earlier ones."""
        return np.zeros(n_kinds(task), bool)


def longest_delay(task: TimedTask) -> int:
    """The ticks from a cue to the latest reward that any predicts; or 3.6 s if none does."""
    predicted = np.flatnonzero(task.delays.any(axis=0))
    return int(predicted[-1]) if len(predicted) else tick_of(3.6, task.tick)


@unchecked
def _one_discount(p: Params, m: Memory) -> None:
    m.gamma[0] = math.exp(-m.tick[0] / p.tau)


def _no_correction(p: Params, m: Memory, channel: int) -> None: ...


def td_rule(
    value_at: Callable[..., Number],
    add_features: Callable[..., None],
    correct: Callable[..., None] = _no_correction,
    set_discounts: Callable[..., None] = _one_discount,
    stores_value: bool = False,
    emits_channels: bool = False,
) -> Callable[[Params, Memory, Step], tuple[Number, Number]]:
    """The function `learn` of one representation.

    `value_at(m, channel, when)` gives wᵀx, and `add_features(m, table, channel, amount)` adds
    amount·x(before) to a row of the table. `correct(p, m, channel)` may change the weights just
    before each update. With `stores_value`, wᵀx(before) is as it stood before the last update.
    """

    @unchecked
    def learn_at_tick(
        p: Params, m: Memory, channel: int, reward: float, is_new: bool
    ) -> tuple[Number, Number]:
        gamma, w, e = m.gamma[channel], m.w, m.e
        if not is_new:  # a second event in the tick adds only what it changes
            before = gamma * m.last_value[channel]
        elif stores_value:
            before = m.last_value[channel]
        else:
            before = value_at(m, channel, BEFORE)
        m.last_value[channel] = value_at(m, channel, NOW)
        rpe = reward + gamma * m.last_value[channel] - before
        change = m.rate[0] * rpe
        if is_new:
            correct(p, m, channel)
        if matters(p.lam):
            if is_new:
                _scale(e, channel, gamma * p.lam)
                add_features(m, e, channel, 1.0)
            for i in range(w.shape[1]):
                w[channel, i] += change * e[channel, i]
        else:
            add_features(m, w, channel, change)
        if is_new and matters(p.decay):
            _scale(w, channel, m.kept[0])
        return before, rpe

    @unchecked
    def learn(p: Params, m: Memory, step: StepWithInputs) -> tuple[Number, Number]:
        is_event = step.event < len(m.leaves_trace)
        until = tick_of(step.time, m.tick[0]) if is_event else ticks_ended(step.time, m.tick[0])
        if step.state == START:
            _open_session(m, until - 1 if is_event else until, int(step.context_number))
        if is_event or step.state == START:  # where a formula may have changed the parameters
            set_discounts(p, m)
            m.rate[0] = p.alpha
            if matters(p.spacing):
                m.rate[0] = spaced(p.alpha, stretch(p, step.reward_interval))
            m.kept[0] = math.exp(-p.decay * m.tick[0])
        m.largest[0] = max(m.largest[0], abs(step.reward))

        n_ticks, n_ahead = max(until - m.clock[0], 0), 0
        is_measured = step.window_to > step.window_from
        if is_measured:
            n_ahead = max(tick_of(step.time + step.window_to, m.tick[0]) - 1 - until, 0)
        m.clock[0] += n_ticks + n_ahead
        prediction, rpe = 0.0, 0.0
        if emits_channels:
            _clear(m.channel_rpe)
        for ticks_left in range(max(n_ticks, 1 if is_event else 0) + n_ahead - 1, -1, -1):
            is_own = ticks_left == n_ahead
            is_new = n_ticks > 0 or ticks_left < n_ahead
            reward, expected, total = 0.0, 0.0, 0.0
            if is_new:
                _age(m)
            if is_own:
                reward, m.context[NOW] = step.reward, int(step.context_number)
                if is_event:
                    _observe(m, step.event)
            for channel in range(len(m.gamma) if emits_channels else 1):
                before, error = learn_at_tick(p, m, channel, reward, is_new)
                expected += m.share[channel] * before
                total += m.share[channel] * error
                if emits_channels and is_own:
                    m.channel_rpe[channel] = error
            if abs(total) > DIVERGED * m.largest[0] > 0:
                m.has_diverged[0] = 1
            place = (m.clock[0] - ticks_left) & (len(m.errors) - 1)
            m.errors[place] = total
            if is_own:
                prediction, rpe = expected, total
                if is_event:
                    m.errors[place] = 0.0
        m.nearby_rpe[0] = 0.0
        if is_measured:
            m.nearby_rpe[0] = nearby_error(m, step)
        if m.has_diverged[0]:
            return math.nan, math.nan
        return prediction, rpe

    return learn


@unchecked
def _open_session(m: Memory, clock: int, context: int) -> None:
    """The weights carry over. What was left of the last session's events does not."""
    m.clock[0], m.context[NOW] = clock, context
    for kind in range(m.age.shape[1]):
        m.age[NOW, kind] = LONG_AGO
    _clear(m.last_value)
    _clear(m.errors)
    for channel in range(m.e.shape[0]):
        _scale(m.e, channel, 0.0)


@unchecked
def _age(m: Memory) -> None:
    m.context[BEFORE] = m.context[NOW]
    for kind in range(m.age.shape[1]):
        m.age[BEFORE, kind] = m.age[NOW, kind]
        m.age[NOW, kind] += 1


@unchecked
def _observe(m: Memory, event: int) -> None:
    if m.ends_others[event]:
        for kind in range(m.age.shape[1]):
            m.age[NOW, kind] = LONG_AGO
    if m.leaves_trace[event]:
        m.age[NOW, event] = 0


@unchecked
def _scale(table: np.ndarray, row: int, factor: Number) -> None:
    for i in range(table.shape[1]):
        table[row, i] *= factor


@unchecked
def _clear(numbers: np.ndarray) -> None:
    for i in range(len(numbers)):
        numbers[i] = 0.0
