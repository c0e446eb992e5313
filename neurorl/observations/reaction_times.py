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
_POSITIVE = (0.0, math.inf)
_NON_DECISION = Parameter(0.2, 0.0, 2.0, knee=0.1, limits=_POSITIVE)


def _summed(density: Callable[..., Number]) -> Callable[..., float]:
    """A term's `loglik` from `density(d, time, x)`, where x is the drive and then its parameters.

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
            own = density(d, d.response[i], d.x)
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


def _latency_density(d: Data, time: float, x: Any) -> Number:
    drive, median, gain, sd, non_decision = x[0], x[1], x[2], x[3], x[4]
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


def wiener_density(t: Number, drift: Number, bound: Number, start: float) -> Number:
    """Of first passage through the lower bound, from a share `start` of the way to the upper.

    One series serves short times and one long (Navarro & Fuss 2009). Both are exact to rounding.
    """
    u = t / (bound * bound)
    series = 0.0 * u
    if u < 0.35:
        for k in range(-3, 4):
            series += (start + 2 * k) * math.exp(-((start + 2 * k) ** 2) / (2 * u))
        series /= math.sqrt(2 * math.pi * u * u * u)
    else:
        for k in range(1, 6):
            weight = math.pi * k * math.sin(k * math.pi * start)
            series += weight * math.exp(-0.5 * (k * math.pi) ** 2 * u)
    return math.exp(-drift * bound * start - 0.5 * drift * drift * t) * series / (bound * bound)


def _diffusion_density(d: Data, time: float, x: Any) -> Number:
    chosen, bound, non_decision = min(max(x[0], _SURE), 1 - _SURE), x[1], x[2]
    if time <= non_decision + 1e-6:
        return 0.0 * chosen
    drift = math.log((1 - chosen) / chosen) / bound  # away from the chosen option's bound
    return wiener_density(time - non_decision, drift, bound, 0.5) / chosen


class Diffusion(_Timed):
    """The time of the choice that follows the event, in a diffusion between two bounds.

    From midway, a drift v reaches its bound with probability logistic(v bound). So the drift is
    the policy's log odds over `bound`, the choices' term stays as it is, and this one is the
    time's density given the choice. The drive is the probability of the option that was chosen.
    """

    name = "diffusion"
    parameters = {
        "bound": Parameter(1.5, 0.1, 10.0, knee=0.5, limits=_POSITIVE),
        "non_decision": _NON_DECISION,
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
        source = agent.floats(agent.run["chosen"])[None]
        return super().arrays(subject, agent) | {"source": source, "mix": np.ones(1)}

    def typical(self, drive: np.ndarray, values: np.ndarray) -> np.ndarray:
        (bound, non_decision), odds = values, _log_odds(drive)
        return non_decision + bound**2 * np.tanh(odds / 2) / (2 * odds)

    def draw(
        self, drive: np.ndarray, session: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The time is a sum of exponential waits. Those after the fiftieth keep their means."""
        times, squared_odds = self.typical(drive, values), _log_odds(drive) ** 2
        for k in range(1, 100, 2):
            mean = 2 * values[0] ** 2 / ((k * math.pi) ** 2 + squared_odds)
            times += mean * (rng.standard_exponential(len(drive)) - 1)
        return times


def _log_odds(chosen: np.ndarray) -> np.ndarray:
    """Their size, which is kept above 0."""
    chosen = np.clip(chosen, _SURE, 1 - _SURE)
    return np.maximum(np.abs(np.log(chosen / (1 - chosen))), 1e-9)
