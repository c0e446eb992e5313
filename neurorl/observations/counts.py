"""Counts, such as anticipatory licks."""

import math

import numpy as np
import pandas as pd
from scipy import special

from neurorl._checks import rows_of
from neurorl.data.order import changes
from neurorl.data.subjects import Subject
from neurorl.engine import Parameter
from neurorl.engine.agent import Agent
from neurorl.observations.measure import Measure, add_slopes, drive_at
from neurorl.observations.term import Data

MOST = 1000  # in one trial
_POSITIVE = (0.0, math.inf)


def progress_in(session: np.ndarray) -> np.ndarray:
    """From -½ to ½ over each run of observations in one session."""
    first = np.flatnonzero(changes(session))
    lengths = np.diff(first, append=len(session))
    return (np.arange(len(session)) + 0.5 - first.repeat(lengths)) / lengths.repeat(lengths) - 0.5


class Counts(Measure):
    """Negative binomial, with variance μ + dispersion μ² about a mean that saturates:

    μ = (baseline + gain logistic(slope (drive - midpoint))) exp(trend progress).

    Progress runs from -½ to ½ over a session. Without it, satiety would raise the learning rate.
    """

    name = "counts"
    parameters = {
        "baseline": Parameter(1.0, 1e-3, MOST, knee=0.5, limits=_POSITIVE),
        "gain": Parameter(6.0, 0.0, 2 * MOST, knee=1.0, limits=_POSITIVE),
        "slope": Parameter(5.0, 0.0, 50.0, unit=-1, knee=1.0),
        "midpoint": Parameter(0.4, -1.0, 2.0, unit=1),
        "trend": Parameter(0.0, -5.0, 5.0, limits=(-math.inf, math.inf)),
        "dispersion": Parameter(0.1, 1e-6, 10.0, knee=0.05, limits=_POSITIVE),
    }

    def checked(self, values: pd.Series) -> np.ndarray:
        counts = super().checked(values)
        if (bad := (counts % 1 > 0) | (counts > MOST)).any():
            raise ValueError(
                f"Column {self.column!r} must hold whole counts up to {MOST}, but has "
                f"{counts[bad][0]:g} in {rows_of(values, bad)}. Multiply a rate by its window."
            )
        return counts

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        arrays = super().arrays(subject, agent)
        counts = arrays["response"].astype(int)
        observed = subject.observed[self.recorded]
        progress = progress_in(observed.session)[np.searchsorted(observed.step, arrays["step"])]
        n_above = len(counts) - np.cumsum(np.bincount(counts))
        return arrays | {
            "progress": progress,
            "n_above": n_above,
            "log_factorials": special.gammaln(counts + 1).sum()[None],
        }

    def typical(self, drive: np.ndarray, values: np.ndarray) -> np.ndarray:
        baseline, gain, slope, midpoint, *_ = values
        return baseline + gain * special.expit(slope * (drive - midpoint))

    def draw(
        self, drive: np.ndarray, session: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        trend, dispersion = values[-2], max(values[-1], 1e-12)
        mean = self.typical(drive, values) * np.exp(trend * progress_in(session))
        return rng.poisson(rng.gamma(1 / dispersion, dispersion * mean))

    def stabilised(self, response: np.ndarray) -> np.ndarray:
        return np.sqrt(response + 3 / 8)  # Anscombe

    @staticmethod
    def loglik(
        d: Data,
        outputs: np.ndarray,
        values: np.ndarray,
        gradient: np.ndarray,
        information: np.ndarray,
    ) -> float:
        baseline, gain, slope, midpoint = values[0], values[1], values[2], values[3]
        trend, dispersion, n_rule = values[4], values[5], len(gradient) - len(values)
        total, slopes = -d.log_factorials[0], np.zeros(len(gradient))
        # The ratio of gamma functions as a product, which stays exact in the Poisson limit.
        for count in range(len(d.n_above)):
            total += d.n_above[count] * math.log1p(count * dispersion)
            gradient[-1] += d.n_above[count] * count / (1 + count * dispersion)
        for i in range(len(d.step)):
            y, excess = d.response[i], drive_at(d, i, slopes, n_rule) - midpoint
            share = 1 / (1 + math.exp(min(-slope * excess, 700.0)))
            vigour = math.exp(trend * d.progress[i])
            mean, steepness = (
                vigour * (baseline + gain * share),
                vigour * gain * share * (1 - share),
            )
            inflation, log_inflation = 1 + dispersion * mean, math.log1p(dispersion * mean)
            total += y * math.log(mean) - (y + 1 / dispersion) * log_inflation
            for k in range(n_rule):
                slopes[k] *= steepness * slope
            slopes[n_rule], slopes[n_rule + 1] = vigour, vigour * share
            slopes[n_rule + 4] = mean * d.progress[i]
            slopes[n_rule + 2], slopes[n_rule + 3] = steepness * excess, -steepness * slope
            precision = 1 / (mean * inflation)
            add_slopes(gradient, information, slopes, (y - mean) * precision, precision)
            gradient[-1] += log_inflation / dispersion**2 - (y + 1 / dispersion) * mean / inflation
            information[-1, -1] += 0.5 * (mean / inflation) ** 2  # exact in the Poisson limit
        return total
