"""Reaction times: a latency that follows value, and a choice made by drift diffusion.

Each is mixed with a small share of times that are uniform up to the subject's longest. Otherwise
the one fastest trial would dictate the non-decision time.
"""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurorl._checks import counted, rows_of
from neurorl.data.subjects import Subject
from neurorl.engine import Number, Parameter
from neurorl.engine._numba.dual import number_dtype
from neurorl.engine.agent import Agent
from neurorl.engine.tape import ENDS, FREE, Tape
from neurorl.observations.measure import Measure, add_slopes, drive_at
from neurorl.observations.term import Data

CONTAMINANTS = 0.02
LONGEST_MEDIAN = 30.0  # seconds; a longer one is in milliseconds
_FEWEST_TIMEOUTS = 3  # equal to the longest time
_SURE = 1e-12  # a probability is kept this far from 0 and 1
_NEAREST = 1e-3  # and a diffusion's start this far
_POSITIVE = (0.0, math.inf)
_NON_DECISION = Parameter(0.2, 0.0, 2.0, knee=0.1, limits=_POSITIVE)


def _summed(density: Callable[..., Number]) -> Callable[..., float]:
    """A term's `loglik` from `density(d, i, x)`, where x is the drive and then its parameters.

    The density runs on dual numbers. The information is the sum of the scores' outer products.
    """

    def loglik(
        d: Data,
        outputs: np.ndarray,
        values: np.ndarray,
        gradient: np.ndarray,
        information: np.ndarray,
    ) -> float:
        n_rule, total, slopes = len(gradient) - len(values), 0.0, np.zeros(len(gradient))
        for k in range(len(values)):
            d.plain_x[1 + k, 0] = values[k]
        for i in range(len(d.step)):
            d.plain_x[0, 0] = drive_at(d, i, slopes, n_rule)
            own = density(d, i, d.x)
            d.result[0] = math.log((1 - CONTAMINANTS) * own + CONTAMINANTS / d.longest[0])
            total += d.plain_result[0]
            if len(d.plain_result) > 1:
                for k in range(n_rule):
                    slopes[k] *= d.plain_result[1]
                for k in range(len(values)):
                    slopes[n_rule + k] = d.plain_result[2 + k]
                add_slopes(gradient, information, slopes, 1.0, 1.0)
        return total

    return loglik


class _Timed(Measure):
    def checked(self, values: pd.Series) -> np.ndarray:
        times = super().checked(values)
        if (times > 0).any() and (median := np.median(times[times > 0])) > LONGEST_MEDIAN:
            raise ValueError(
                f"Column {self.column!r} must be in seconds, but its median is {median:g}. If it "
                "is in milliseconds, divide it by 1000."
            )
        if (zero := times == 0).any():
            warnings.warn(
                f"Column {self.column!r} is 0 in {counted(int(zero.sum()), 'trial')} "
                f"({rows_of(values, zero)}). Those times are left out; the trials still teach.",
                stacklevel=5,
            )
        return np.where(zero, np.nan, times)

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        n = 1 + len(self.parameters)
        number = number_dtype(n if agent.number.names else 0)
        x, result = np.zeros(n, number), np.zeros(1, number)
        plain_x = x.view(float).reshape(n, -1)
        plain_x[:, 1:] = np.eye(n, plain_x.shape[1] - 1)
        longest = subject.observed[self.recorded].response.max(initial=0)
        return super().arrays(subject, agent) | {
            "x": x,
            "plain_x": plain_x,
            "result": result,
            "plain_result": result.view(float),
            "longest": np.array([longest]),
        }

    def stabilised(self, response: np.ndarray) -> np.ndarray:
        return np.log(response)


def _latency_density(d: Data, i: int, x: Any) -> Number:
    time, drive, median, gain, sd, non_decision = d.response[i], x[0], x[1], x[2], x[3], x[4]
    if time <= non_decision:
        return 0.0 * drive
    z = (math.log((time - non_decision) / median) + gain * drive) / sd
    if time >= d.timeout[0]:
        return 0.5 * math.erfc(z / math.sqrt(2)) / d.longest[0]  # over the same unit as the rest
    return math.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * sd * (time - non_decision))


class Latency(_Timed):
    """ln(time - non_decision) is normal about ln(median) - gain drive.

    Where several trials share the longest time, they are timeouts: the response came no sooner.
    """

    name = "latency"
    parameters = {
        "median": Parameter(0.5, 0.01, 100.0, knee=0.1, limits=_POSITIVE),
        "gain": Parameter(1.0, -5.0, 5.0, unit=-1),
        "sd": Parameter(0.4, 0.02, 3.0, knee=0.2, limits=_POSITIVE),
        "non_decision": _NON_DECISION,
    }
    loglik = staticmethod(_summed(_latency_density))
    timeout = math.inf

    def checked(self, values: pd.Series) -> np.ndarray:
        times = super().checked(values)
        longest = np.fmax.reduce(times)
        if (n := np.sum(times == longest)) >= _FEWEST_TIMEOUTS:
            self.timeout = longest
            message = f"{n:,} trials share the longest {self.column!r}, {longest:g} s."
            warnings.warn(f"{message} They are taken as timeouts.", stacklevel=5)
        return times

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        return super().arrays(subject, agent) | {"timeout": np.array([self.timeout], float)}

    def typical(self, drive: np.ndarray, values: np.ndarray) -> np.ndarray:
        median, gain, _, non_decision = values
        return non_decision + median * np.exp(-gain * drive)

    def draw(
        self, drive: np.ndarray, session: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        *_, sd, non_decision = values
        decision = self.typical(drive, values) - non_decision
        return non_decision + decision * rng.lognormal(0, sd, len(drive))


def wiener_density(t: Number, drift: Number, bound: Number, start: Number) -> Number:
    """Of first passage through the lower bound, from a share `start` of the way to the upper.

    One series serves short times and one long (Navarro & Fuss 2009). Both are exact to rounding.
    """
    u = t / (bound * bound)
    series = 0.0 * u
    if u < 0.35:
        for k in range(-3, 4):
            image = start + 2 * k
            series += image * math.exp(-image * image / (2 * u))
        series /= math.sqrt(2 * math.pi * u * u * u)
    else:
        for k in range(1, 6):
            weight = math.pi * k * math.sin(k * math.pi * start)
            series += weight * math.exp(-0.5 * (k * math.pi) ** 2 * u)
    return math.exp(-drift * bound * start - 0.5 * drift * drift * t) * series / (bound * bound)


def _reaches_upper(drift: Number, bound: Number, start: Number) -> Number:
    """The probability of ending at the upper bound."""
    pull = drift * bound
    if abs(pull) < 1e-6:
        return start * (1 + pull * (1 - start))
    return math.expm1(-2 * pull * start) / math.expm1(-2 * pull)


def _diffusion_density(d: Data, i: int, x: Any) -> Number:
    """Given the choice, whose bound is here the upper."""
    chosen, bound, non_decision = min(max(x[0], _SURE), 1 - _SURE), x[1], x[2]
    if d.response[i] <= non_decision + 1e-6:
        return 0.0 * chosen
    start = min(max(x[3] if d.is_second[i] else 1 - x[3], _NEAREST), 1 - _NEAREST)
    drift = math.log(chosen * (1 - start) / ((1 - chosen) * start)) / bound
    density = wiener_density(d.response[i] - non_decision, -drift, bound, 1 - start)
    return density / _reaches_upper(drift, bound, start)


class Diffusion(_Timed):
    """The time of the choice that follows the event, in a diffusion between two bounds.

    It begins a share `start` of the way from the first option's bound to the second's. A drift v
    then gives the second option log odds of about logit(start) + v bound, and from midway exactly
    that. So the drift follows from the policy's log odds, the choices' term stays as it is, and
    this one is the time's density given the choice. The policy's `bias` holds logit(start).
    """

    name = "diffusion"
    parameters = {
        "bound": Parameter(1.5, 0.1, 10.0, knee=0.5, limits=_POSITIVE),
        "non_decision": _NON_DECISION,
        "start": Parameter(0.5, 0.1, 0.9, limits=(0.0, 1.0)),
    }
    loglik = staticmethod(_summed(_diffusion_density))

    def driving_steps(self, tape: Tape, steps: np.ndarray, offered: np.ndarray) -> np.ndarray:
        following = np.minimum(steps + 1, tape.n_steps - 1)
        chooses = ~tape.has(ENDS)[steps] & tape.has(FREE)[following]
        if (offered.sum(axis=1)[tape.state[following[chooses]]] != 2).any():
            raise ValueError(f"A diffusion has two bounds, but {self.column!r} has more options.")
        return np.where(chooses, following, -1)

    def drive(self, outputs: Mapping[str, np.ndarray], steps: np.ndarray) -> np.ndarray:
        return np.exp(outputs["log_p"][steps])

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        if not agent.model.learner.has_policy:
            raise ValueError(f"{agent.model.learner.name} makes no choices to time by diffusion.")
        # The loop keeps the probability of a counted choice only. In a fold, some are held out.
        steps = subject.counted if subject.included is None else subject.counted & subject.included
        arrays = super().arrays(subject.only(steps), agent)
        return arrays | {
            "source": agent.floats(agent.run["chosen"])[None],
            "mix": np.ones(1),
            "is_second": _is_second(subject.tape, arrays["step"], subject.offered),
        }

    def regressor(
        self, subject: Subject, agent: Agent, steps: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        chosen = agent.floats(agent.run["chosen"])[steps, 0]
        drive = with_side(chosen, subject.tape, steps, subject.offered)
        return self.stabilised(self.typical(drive, values))

    def typical(self, drive: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The mean time, given the choice."""
        (bound, non_decision, _), (start, pull) = values, _toward_choice(drive, values[2])
        return non_decision + bound**2 * (1 / np.tanh(pull) - start / np.tanh(start * pull)) / pull

    def draw(
        self, drive: np.ndarray, session: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The time's Laplace transform is a product, so the time is a sum of exponential waits,
        each of which may be skipped. Those after the hundredth keep their means."""
        times, (start, pull) = self.typical(drive, values), _toward_choice(drive, values[2])
        for k in range(1, 101):
            mean = 2 * values[0] ** 2 / (pull**2 + (k * math.pi) ** 2)
            skip = (pull**2 + (k * math.pi) ** 2) / (pull**2 + (k * math.pi / start) ** 2)
            waits = rng.standard_exponential(len(drive)) * (rng.random(len(drive)) >= skip)
            times += mean * (waits - (1 - skip))
        return times


def with_side(chosen: np.ndarray, tape: Tape, steps: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """A diffusion's whole drive: the choice's probability, and whether it is the second option."""
    return np.column_stack([chosen, _is_second(tape, steps, offered)])


def _is_second(tape: Tape, steps: np.ndarray, offered: np.ndarray) -> np.ndarray:
    return tape.action[steps] != offered.argmax(axis=1)[tape.state[steps]]


def _toward_choice(drive: np.ndarray, start: float) -> tuple[np.ndarray, np.ndarray]:
    """The start's share of the way to the chosen bound; and the size of drift x bound, above 0."""
    chosen = np.clip(drive[:, 0], _SURE, 1 - _SURE)
    starts = np.clip(np.where(drive[:, 1], start, 1 - start), _NEAREST, 1 - _NEAREST)
    return starts, np.maximum(np.abs(special.logit(chosen) - special.logit(starts)), 1e-4)
