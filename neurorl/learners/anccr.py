"""ANCCR, the adjusted net contingency for causal relations (Jeong et al. 2022).

With K kinds of event, the rule keeps a `trace` E of each, its `recency` D and its `count` N. It
samples the traces at every tick to get their `baseline` B, and at each meaningful event j to get
their mean M[i, j]. From these come the net contingency C, and with the causal weights R the
adjusted contingency A. Dopamine is the sum of A[j, l] over the meaningful kinds l.

Thresholds make its output a step function of every parameter, so it keeps no gradients.
"""

import math

import numpy as np

from neurorl._checks import listing
from neurorl.data.event_stream import START, tick_of
from neurorl.engine import Array, Memory, Number, Parameter, Params, Task, value
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine.learner import StepWithInputs
from neurorl.engine.tape import Tape
from neurorl.learners.timed import SPACING, TICK, TimedLearner, n_kinds, spaced, stretch, timed

# The entries of `m.now`
TIME, N_EVENTS, ALPHA, TIMESCALE, LAST_BOOST = range(5)


class ANCCR(TimedLearner):
    """Dopamine signals that an event causes meaningful events, judged by looking back from them.

    Its `rpe` is its dopamine, and its `prediction` is 0. `contingency` is the net contingency from
    the event to the first kind of reward. Kinds that carry reward are meaningful from the start.

    timescale: T, the seconds in which a trace decays. The authors take 1.2 reward intervals.
    alpha: the rate of the mean traces. `alpha_boost` adds to it at first, and fades over
        `boost_events` events.
    k: the baseline's rate at each tick, as a share of `alpha`.
    w: the weight of the successor contingency, against the predecessor contingency.
    alpha_reward: the rate of the causal weights.
    threshold: the contingency that makes a cause, and the dopamine that makes an event meaningful.
    spacing: with 1, `alpha` and `timescale` scale with the interval between rewards, and hold at
        60 s (Burke et al. 2026).
    min_rate: events a second, below which a kind has no successor contingency.
    """

    name = "anccr"
    smooth = False
    readouts = ("rpe",)
    inputs = ["time", "reward_interval", "is_clamped", "clamped_to"]
    parameters = {
        "timescale": Parameter(60.0, 2.0, 5000.0, knee=2.0, limits=(1e-3, math.inf)),
        "alpha": Parameter(0.02, 0.002, 0.3, knee=0.002, limits=(0, 1)),
        "k": Parameter(0.01, 0.001, 1.0, knee=0.001, limits=(0, 1)),
        "w": Parameter(0.5),
        "alpha_reward": Parameter(0.2, 0.01, 1.0, free=False, limits=(0, 1)),
        "threshold": Parameter(0.6, 0.05, 0.9, limits=(0, math.inf)),
        "spacing": SPACING,
    }
    settings = {"min_rate": 0.001, "alpha_boost": 0.0, "boost_events": 10.0}
    arrays = {
        "contingency": Array(emit=True),
        "tick": TICK,
        "now": Array(5, dtype=float),
        "meaningful": Array(n_kinds, start=lambda task: task.rewarding, dtype=int),
        "omits": Array(n_kinds, start=lambda task: task.omits, dtype=int),
        "active": Array(n_kinds, start=lambda task: task.omits < 0, dtype=int),
        "first_reward": Array(start=lambda task: task.rewarding.argmax(), dtype=int),
        **{
            name: Array(n_kinds, dtype=float)
            for name in ("trace", "recency", "count", "uncounted", "sampled", "baseline")
        },
        **{
            name: Array(n_kinds, n_kinds, dtype=float)
            for name in ("mean_trace", "net", "weight", "adjusted")
        },
    }

    def cautions(self, task: Task, tape: Tape | None) -> list[str]:
        world, cautions = timed(task), []
        if not 0.3 <= (size := np.abs(world.sizes).max()) <= 3:
            cautions.append(
                f"ANCCR's threshold is for rewards of about 1, and these are about {size:.3g}. "
                "Divide them by their usual size."
            )
        rare = (world.rates > 0) & (world.rates / world.tick < 2 * self.settings["min_rate"])
        if names := [repr(world.kinds[k]) for k in np.flatnonzero(rare & (world.omits < 0))]:
            cautions.append(
                f"{listing(names)} comes about as seldom as ANCCR's min_rate, below which an event "
                "has no successor contingency. Lower it, as in learner('anccr', min_rate=1e-6)."
            )
        return cautions

    @staticmethod
    def learn(p: Params, m: Memory, step: StepWithInputs) -> tuple[Number, Number]:
        j, reward = step.event, step.reward
        m.contingency[0] = 0.0
        if j == len(m.trace):  # no event
            return 0.0, 0.0
        decay = _pass_time(p, m, step)
        if not m.active[j]:  # an omission, before any reward has had a cause
            m.adjusted[:] = 0.0
            return 0.0, 0.0
        _remember(m, j, decay, m.now[ALPHA] + m.now[LAST_BOOST])
        _net_contingencies(p, m)
        m.weight[j, j] = reward
        dopamine = _adjust(m, j, value(p.threshold))
        if step.is_clamped:
            dopamine = step.clamped_to
        _learn_causes(p, m, j, reward, dopamine)
        m.contingency[0] = m.net[j, m.first_reward[0]]
        return 0.0, dopamine


@unchecked
def _pass_time(p: Params, m: Memory, step: StepWithInputs) -> float:
    """Bring the baseline up to this event. Gives the share of a trace that has lasted."""
    now, decay = m.now, 1.0
    if step.state != START:  # nothing decays between sessions, and nothing is sampled
        decay = math.exp((now[TIME] - step.time) / now[TIMESCALE])
        _sample_baseline(p, m, step.time, decay)
    now[ALPHA], now[TIMESCALE] = value(p.alpha), value(p.timescale)
    if p.spacing != 0:
        factor = value(stretch(p, step.reward_interval))
        now[ALPHA], now[TIMESCALE] = spaced(value(p.alpha), factor), value(p.timescale) * factor
    now[TIME] = step.time
    now[N_EVENTS] += 1
    if p.alpha_boost:
        now[LAST_BOOST] = p.alpha_boost * math.exp(-now[N_EVENTS] / p.boost_events)
    return decay


@unchecked
def _sample_baseline(p: Params, m: Memory, until: float, decay: float) -> None:
    """B += kα(E - B) at each tick since the last event, summed in closed form.

    As in the authors' code, two events within one tick still cost one sample.
    """
    tick, since, timescale = m.tick[0], m.now[TIME], m.now[TIMESCALE]
    first = tick_of(since, tick)
    n_ticks = tick_of(until, tick) - first
    n = max(n_ticks, 1)
    rate = value(p.k) * (value(p.alpha) + m.now[LAST_BOOST])
    q, c = math.exp(-tick / timescale), 1 - rate
    q_later, c_all = math.exp(-(n - 1) * tick / timescale), math.exp(n * math.log1p(-rate))
    total = (c_all - q_later * q) / (c - q) if abs(c - q) > 1e-9 else n * q_later
    counted = math.exp((since - first * tick) / timescale) if n_ticks > 0 else 0.0
    for i in range(len(m.trace)):
        sampled = q * m.sampled[i] + counted * m.uncounted[i]
        m.uncounted[i] = 0.0 if n_ticks > 0 else decay * m.uncounted[i]
        m.baseline[i] = c_all * m.baseline[i] + rate * total * sampled
        m.sampled[i] = q_later * sampled


@unchecked
def _remember(m: Memory, j: int, decay: float, alpha: float) -> None:
    for i in range(len(m.trace)):
        m.trace[i] *= decay
        m.recency[i] *= decay
        m.adjusted[j, i] = 0.0
    m.count[j] += 1
    m.trace[j] += 1
    m.uncounted[j] += 1
    m.recency[j] = 1.0
    if m.meaningful[j]:
        for i in range(len(m.trace)):
            m.mean_trace[i, j] += alpha * (m.trace[i] - m.mean_trace[i, j])


@unchecked
def _net_contingencies(p: Params, m: Memory) -> None:
    """C = w·SRC + (1 - w)·PRC, where PRC[i, l] = M[i, l] - B[i] and SRC = PRC·B[l] / B[i]."""
    w, least = value(p.w), p.min_rate * m.now[TIMESCALE]
    for i in range(len(m.trace)):
        own = m.baseline[i]
        successor = w / own if own >= least and own > 0 else 0.0
        for later in range(len(m.trace)):
            if m.count[i] > 0 and m.count[later] > 0:
                predecessor = m.mean_trace[i, later] - own
                m.net[i, later] = predecessor * (successor * m.baseline[later] + 1 - w)
            else:
                m.net[i, later] = m.weight[i, later] = 0.0


@unchecked
def _is_cause(m: Memory, i: int, later: int, threshold: float) -> bool:
    return i != later and m.net[i, later] > threshold


@unchecked
def _adjust(m: Memory, j: int, threshold: float) -> float:
    """Take from each kind's contingencies what its recent causes explain. Gives the dopamine.

    Rows change in place and in order, which is why the order of the kinds matters.
    """
    n = len(m.trace)
    for q in range(n):
        for later in range(n):
            m.adjusted[q, later] = m.net[q, later] * m.weight[q, later]
        for i in range(n):
            if _is_cause(m, i, q, threshold):
                for later in range(n):
                    m.adjusted[q, later] -= m.adjusted[i, later] * m.recency[i]
    dopamine = 0.0
    for later in range(n):
        if m.meaningful[later]:
            dopamine += m.adjusted[j, later]
    return dopamine


@unchecked
def _learn_causes(p: Params, m: Memory, j: int, reward: float, dopamine: float) -> None:
    n, threshold, rate = len(m.trace), value(p.threshold), value(p.alpha_reward)
    if m.omits[j] >= 0:
        m.weight[j, m.omits[j]] = m.weight[m.omits[j], m.omits[j]]
    if dopamine > threshold or m.omits[j] >= 0:
        m.meaningful[j] = 1
    has_cause, total = False, 0.0
    for i in range(n):
        if _is_cause(m, i, j, threshold):
            has_cause, total = True, total + m.recency[i] / m.count[i]
    for i in range(n):
        if has_cause and m.omits[i] == j:
            m.active[i] = 1
        if dopamine >= 0:
            m.weight[i, j] += rate * (reward - m.weight[i, j])
        elif total > 0 and _is_cause(m, i, j, threshold):
            m.weight[i, j] *= 1 - rate * m.recency[i] / m.count[i] / total
