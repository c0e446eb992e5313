"""What TD's errors at the ticks around an event add to the response that was measured at it.

`m.errors` holds the error of each of the latest ticks that had no event, at its number modulo the
length. They pass through the sensor, and then through the same means as the recording did.
"""

import math

from neurorl.data.windows import JUST_BEFORE
from neurorl.engine import Memory, Number, Task
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine.learner import StepWithInputs
from neurorl.learners.timed import timed

_KEPT = 100.0  # seconds of errors
_REACH = 5.0  # times its decay, after which the sensor holds under 1% of an error


def n_errors(task: Task) -> int:
    """A power of two, so that a mask takes the remainder."""
    return 2 ** math.ceil(math.log2(_KEPT / timed(task).tick))


@unchecked
def nearby_error(m: Memory, step: StepWithInputs) -> Number:
    """In the unit of an error at the event itself. The ticks in the window must have been run."""
    kept = math.exp(-m.tick[0] / step.sensor_rise), math.exp(-m.tick[0] / step.sensor_decay)
    total = _mean(m, step, kept, step.window_from, step.window_to)
    if step.baseline_to > step.baseline_from:
        total -= (1 - step.tail_share) * _mean(m, step, kept, step.baseline_from, step.baseline_to)
    if step.tail_share > 0:
        total -= step.tail_share * _mean(m, step, kept, JUST_BEFORE[0], JUST_BEFORE[1])
    own = _area(step, step.window_to) - _area(step, step.window_from)
    return total * ((step.window_to - step.window_from) / own if own > 0 else 0.0)


@unchecked
def _to_come(step: StepWithInputs, lag: float) -> tuple[float, float]:
    """The areas that are left, so long after a pulse, under the response's two exponentials."""
    rise, decay = step.sensor_rise, step.sensor_decay
    return rise * math.exp(-lag / rise), decay * math.exp(-lag / decay)


@unchecked
def _area(step: StepWithInputs, lag: float) -> float:
    """Under the sensor's response to a pulse, until so many seconds after it."""
    if lag <= step.sensor_latency:
        return 0.0
    rising, decaying = _to_come(step, lag - step.sensor_latency)
    return step.sensor_decay - step.sensor_rise - decaying + rising


@unchecked
def _mean(
    m: Memory, step: StepWithInputs, kept: tuple[float, float], start: float, stop: float
) -> Number:
    """Of the sensor's response to the errors, between two times after the event."""
    tick, origin, n_kept = m.tick[0], step.time - step.sensor_latency, len(m.errors)
    last = min(math.floor((origin + stop) / tick), m.clock[0])
    before = min(math.floor((origin + start) / tick), m.clock[0])
    first = max(before - int(_REACH * step.sensor_decay / tick) - 1, m.clock[0] - n_kept + 1)
    whole, total = step.sensor_decay - step.sensor_rise, 0.0
    rising, decaying = _to_come(step, origin + stop - last * tick)
    for n in range(last, first - 1, -1):
        if n == before:  # from here back, the part before the start is taken off
            at_start = _to_come(step, origin + start - n * tick)
            whole, rising, decaying = 0.0, rising - at_start[0], decaying - at_start[1]
        total += (whole - decaying + rising) * m.errors[n & (n_kept - 1)]
        rising, decaying = rising * kept[0], decaying * kept[1]
    return total * (1 / (stop - start))
