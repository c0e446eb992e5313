import math

import numpy as np

from neurorl.engine import Array, Memory, Number, Task
from neurorl.engine._numba.compiler import unchecked
from neurorl.learners.timed import n_kinds, timed
from neurorl.learners.timed_td import BEFORE, TimedTD, parameters, tau_of, td_rule

FAINTEST = 1e-12  # a trace below this counts as gone


@unchecked
def _value_at(m: Memory, channel: int, when: int) -> Number:
    (n_ages, n), value = m.x.shape, 0.0
    for kind in range(m.age.shape[1]):
        age = m.age[when, kind]
        if age < n_ages:
            value += _dot(m.x[age], m.w[channel][kind * n :])
    return value


@unchecked
def _dot(x: np.ndarray, w: np.ndarray) -> Number:
    """In two running sums, so that each addition need not wait for the last."""
    even, odd = 0.0, 0.0
    for i in range(len(x) // 2):
        even += x[2 * i] * w[2 * i]
        odd += x[2 * i + 1] * w[2 * i + 1]
    if len(x) % 2:
        even += x[-1] * w[len(x) - 1]
    return even + odd


@unchecked
def _add_features(m: Memory, table: np.ndarray, channel: int, amount: Number) -> None:
    n_ages, n = m.x.shape
    for kind in range(m.age.shape[1]):
        age = m.age[BEFORE, kind]
        if age < n_ages:
            x, own = m.x[age], table[channel][kind * n :]
            for i in range(n):
                own[i] += amount * x[i]


class Microstimuli(TimedTD):
    """TD over Gaussians of each event's fading trace, rewards included (Ludvig et al. 2008).

    A trace y is 1 at its event, and the features are y·exp(-(y - i/n)² / 2σ²) / √(2π). As in the
    code of Jeong et al. 2022, the error subtracts the value that was stored a tick ago.

    n_microstimuli: n, for each kind of event.
    width: σ.
    fading: the time constant of a trace, in seconds.
    """

    name = "td_microstimulus"
    parameters = parameters(alpha=0.02, tau=tau_of(0.98), lam=0.95)
    settings = {"n_microstimuli": 20, "width": 0.08, "fading": tau_of(0.99)}
    at_least = {"n_microstimuli": 1}
    learn = staticmethod(td_rule(_value_at, _add_features, stores_value=True))

    def n_weights(self, task: Task) -> int:
        return n_kinds(task) * self.settings["n_microstimuli"]

    def leaves_trace(self, task: Task) -> np.ndarray:
        return timed(task).omits < 0

    def tables(self) -> dict[str, Array]:
        if not (self.settings["width"] > 0 and 0 < self.settings["fading"] <= 1000):
            raise ValueError("width must be positive, and fading from 0 to 1,000 s.")
        return {"x": Array(self._n_ages, "n_microstimuli", start=self._features, dtype=float)}

    def _n_ages(self, task: Task) -> int:
        return math.ceil(-math.log(FAINTEST) * self.settings["fading"] / timed(task).tick)

    def _features(self, task: Task) -> np.ndarray:
        n, width, fading = (self.settings[k] for k in ("n_microstimuli", "width", "fading"))
        trace = np.exp(-np.arange(self._n_ages(task)) * timed(task).tick / fading)[:, None]
        centres = np.arange(1, n + 1) / n
        return trace * np.exp(-0.5 * ((trace - centres) / width) ** 2) / math.sqrt(2 * math.pi)
