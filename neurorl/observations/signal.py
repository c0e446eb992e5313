"""A neural signal as a linear readout of a rule, in Gaussian noise.

The regression's weights are not searched for. They are solved by least squares inside each
evaluation, which is variable projection (Golub & Pereyra 1973).

A design matrix has a row for each variable: the model's regressors, the first of them times the two
fading terms, the covariates, the response, and inside a fit the response's derivatives.
"""

import math
from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine._numba.compiler import compiled
from neurorl.engine.agent import Agent
from neurorl.observations.drift import residuals_from, span_of
from neurorl.observations.least_squares import (
    NEGLIGIBLE,
    add_products,
    padded,
    project_out,
    solve_normal_equations,
)
from neurorl.observations.readouts import readout_matrix, reward_and_prediction
from neurorl.observations.segments import Segments, segments_for
from neurorl.observations.term import Data, Term

N_FADING = 2
_LARGEST_READOUT = 2  # in regressors
_EXTRAPOLATION = 3.0  # times the range that the predictions had in training


class Signal(Term):
    """The term of one signal. With `sign="positive"`, a single readout's gain is not negative.

    The likelihood is raised to `power`, which is below 1 where it would claim too much.
    """

    def __init__(self, column: str, readout: str, sign: str, power: float = 1.0) -> None:
        super().__init__(column)
        self.readout, self.sign, self.power = readout, sign, power

    def _readout(self, agent: Agent) -> tuple[np.ndarray, bool]:
        matrix = readout_matrix(self.readout, agent.output_names)
        return matrix, self.sign == "positive" and len(matrix) == 1

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        signal, (readout, signed) = segments_for(subject, self.column), self._readout(agent)
        n_rows = len(readout) + N_FADING + len(signal.covariates) + 1 + len(agent.model.free)
        design = np.zeros((padded(n_rows), len(signal.step)))
        options = {"readout": readout, "signed": np.array(signed), "power": np.array([self.power])}
        return signal._asdict() | options | {"design": design}

    def n_observations(self, subject: Subject) -> int:
        return segments_for(subject, self.column).dof

    def design_matrix(self, signal: Segments, agent: Agent) -> "DesignMatrix":
        """With the readout of the agent's last run."""
        readout, signed = self._readout(agent)
        used = np.flatnonzero(readout.any(axis=0))  # an unused extra may hold NaN
        outputs = agent.run["outputs"]["value"][used[:, None], signal.step]
        return DesignMatrix(signal, readout[:, used] @ outputs, signed)

    def weights(self, subject: Subject, agent: Agent) -> "SignalWeights":
        """At the agent's last run, in the signal's own units."""
        signal, readout = segments_for(subject, self.column), self._readout(agent)[0]
        model = self.design_matrix(signal, agent).fit()
        if np.isnan(model.variance):
            return SignalWeights(n=len(signal.step))
        own = self.design_matrix(signal.in_own_units(), agent).fit().weights
        r2 = 1 - model.rss / DesignMatrix(signal).fit().rss
        return SignalWeights(*reward_and_prediction(own, readout), r2, len(signal.step))

    def covariate_weights(self, subject: Subject, agent: Agent) -> np.ndarray:
        """At the agent's last run, in the signal's own units; NaN where the rest absorb one.

        The previous reward comes first if it is in the model, and any shared drift last.
        """
        signal = segments_for(subject, self.column).in_own_units()
        fitted = self.design_matrix(signal, agent).fit()
        weights = fitted.weights[len(fitted.weights) - len(signal.covariates) :]
        return np.where((weights == 0) | np.isnan(fitted.variance), np.nan, weights)

    def linearised(self, subject: Subject, agent: Agent) -> tuple[np.ndarray, np.ndarray]:
        """At the agent's last run, in SDs of the noise: the residuals, and the fitted response's
        derivatives in the rule's parameters, less what the weights and the drift absorb."""
        signal, (readout, _) = segments_for(subject, self.column), self._readout(agent)
        design, n_free = self.design_matrix(signal, agent), len(agent.model.free)
        fitted = design.fit()
        if np.isnan(fitted.variance):
            return np.zeros(len(signal.step)), np.zeros((n_free, len(signal.step)))
        used = np.flatnonzero(readout.any(axis=0))
        partials = agent.floats(agent.run["outputs"])[used[:, None], signal.step, 1 : 1 + n_free]
        gains = (fitted.weights[: len(readout)] @ readout[:, used])[:, None]
        columns = np.repeat(signal.column - signal.start, signal.length) + np.arange(
            len(signal.step)
        )
        fading = fitted.weights[len(readout) :][:N_FADING] @ signal.fading[:, columns]
        gains = gains + readout[0, used, None] * fading
        slopes = signal.without_drift(np.einsum("oi,oik->ki", gains, partials))
        slopes = residuals_from(span_of(design.rows[:-1]), slopes)
        residual = design.rows[-1] - fitted.weights @ design.rows[:-1]
        return residual / np.sqrt(fitted.variance), slopes / np.sqrt(fitted.variance)

    def influence(self, subject: Subject, agent: Agent) -> tuple[np.ndarray, ...]:
        """At the agent's last run: the gradient, the information, and the gradient's variance.

        The last two agree if the noise is white. Slow noise makes the last larger.
        """
        signal = segments_for(subject, self.column)
        residual, slopes = self.linearised(subject, agent)
        variance = np.zeros((len(slopes), len(slopes)))
        for start, n in zip(signal.start, signal.length, strict=True):
            # Σ over lags of the product of two autocovariances, by Parseval's theorem.
            noise = np.abs(np.fft.fft(residual[start : start + n], 2 * n)) ** 2 / n
            spectra = np.fft.fft(slopes[:, start : start + n], 2 * n)
            variance += ((spectra * noise) @ spectra.conj().T).real / (2 * n)
        return slopes @ residual, slopes @ slopes.T, variance

    @staticmethod
    def loglik(
        d: Data,
        outputs: np.ndarray,
        values: np.ndarray,
        gradient: np.ndarray,
        information: np.ndarray,
    ) -> float:
        """-½ dof ln(RSS / dof). The information is Gauss-Newton's, less what the weights absorb."""
        design, n_own, n_free, dof = d.design, len(d.readout), len(gradient), 0
        y = n_own + N_FADING + len(d.covariates)
        products, sizes = np.zeros((y + 1 + n_free, y + 1 + n_free)), np.zeros(y + 1)
        # A segment at a time, to stay in the processor's cache.
        for segment in range(len(d.start)):
            start, stop = d.start[segment], d.start[segment] + d.length[segment]
            for row in range(n_own):
                _read_out(design[row, start:stop], outputs, d.readout[row], d.step[start:])
            _complete(design, sizes, n_own, d, segment)
            add_products(products, design, 0, y, start, stop)
            dof += stop - start - d.n_terms[segment]
        if dof <= y:
            return 0.0
        if not sizes[:n_own].sum() < math.inf:  # the rule has diverged
            return -math.inf
        weights = solve_normal_equations(products, sizes, d.signed)[1]
        for segment in range(len(d.start)):
            start, n, column = d.start[segment], d.length[segment], d.column[segment]
            for k in range(n_free):
                slope = design[y + 1 + k, start : start + n]
                _differentiate(
                    slope, outputs, d.readout, weights, d.fading, column, d.step[start:], k
                )
                project_out(slope, d.basis, column, d.n_terms[segment])
            add_products(products, design, y + 1, y + n_free, start, start + n)
        left = solve_normal_equations(products, sizes, d.signed)[0]
        precision = dof / (max(left[y, y], 0.0) + NEGLIGIBLE * dof)
        power = d.power[0]
        for k in range(n_free):
            gradient[k] = power * precision * left[y + 1 + k, y]
            for j in range(n_free):
                information[k, j] = power * precision * left[y + 1 + k, y + 1 + j]
        return 0.5 * power * dof * math.log(precision)


class SignalWeights(NamedTuple):
    """A row of `Fit.signals`."""

    reward_weight: float = np.nan
    prediction_weight: float = np.nan
    r2: float = np.nan
    n: int = 0


def _read_out(row: np.ndarray, outputs: np.ndarray, mix: np.ndarray, steps: np.ndarray) -> None:
    for i in range(len(row)):
        row[i] = 0.0
    for output in range(len(mix)):
        share = mix[output]
        if share:
            for i in range(len(row)):
                row[i] += share * outputs[output, steps[i], 0]


def _differentiate(
    slope: np.ndarray,
    outputs: np.ndarray,
    readout: np.ndarray,
    weights: np.ndarray,
    fading: np.ndarray,
    column: int,
    steps: np.ndarray,
    parameter: int,
) -> None:
    """The fitted response's derivative in one parameter, with the weights held."""
    n_own, linear, quadratic = len(readout), fading[0, column:], fading[1, column:]
    for i in range(len(slope)):
        slope[i] = 0.0
    for output in range(readout.shape[1]):
        steady, first = 0.0, readout[0, output]
        for row in range(n_own):
            steady += weights[row] * readout[row, output]
        on_linear, on_quadratic = first * weights[n_own], first * weights[n_own + 1]
        if steady or first:
            for i in range(len(slope)):
                gain = steady + on_linear * linear[i] + on_quadratic * quadratic[i]
                slope[i] += gain * outputs[output, steps[i], 1 + parameter]


def _complete(
    design: np.ndarray, sizes: np.ndarray, n_own: int, signal: Segments, segment: int
) -> None:
    """Fill in the rows that follow the model's own, and remove the drift.

    Each row's sum of squares before that is added to `sizes`.
    """
    start, n, column = signal.start[segment], signal.length[segment], signal.column[segment]
    first = design[0, start : start + n]
    for row in range(len(sizes) - 1, -1, -1):  # the first is needed as it came until the last
        target, size = design[row, start : start + n], 0.0
        if row >= n_own + N_FADING:
            is_last = row == len(sizes) - 1
            source = (signal.response if is_last else signal.covariates[row - n_own - N_FADING])[
                start:
            ]
            for i in range(n):
                target[i] = source[i]
        elif row >= n_own:
            fading = signal.fading[row - n_own, column:]
            for i in range(n):
                target[i] = first[i] * fading[i]
        for i in range(n):
            size += target[i] * target[i]
        sizes[row] += size
        if row < n_own + N_FADING:
            project_out(target, signal.basis, column, signal.n_terms[segment])


_solve = compiled("the signal's regression")(solve_normal_equations)


@compiled("the signal's regressors")
def _complete_all(design: np.ndarray, n_own: int, signal: Segments) -> np.ndarray:
    sizes = np.zeros(len(design))
    for segment in range(len(signal.start)):
        _complete(design, sizes, n_own, signal, segment)
    return sizes


class LeastSquares(NamedTuple):
    weights: np.ndarray  # the model's own come first
    rss: float
    variance: float  # of the noise
    reach: float  # how far from 0 a prediction may be trusted


class DesignMatrix:
    """A model's regressors for the segments of one signal. With none, it is the baseline."""

    def __init__(
        self, signal: Segments, regressors: np.ndarray | None = None, signed: bool = False
    ) -> None:
        own = np.zeros((1, len(signal.step))) if regressors is None else regressors
        rows = np.zeros((len(own) + N_FADING + len(signal.covariates) + 1, len(signal.step)))
        rows[: len(own)] = own
        self._sizes = _complete_all(rows, len(own), signal)
        self.rows, self.dof = rows[:, signal.used()], signal.dof
        self._signed, self._n_own = signed, len(own) + N_FADING
        # Of a rival's many regressors, some may hardly vary in these segments. One observation's
        # worth of ridge keeps their weights from growing without limit.
        self._ridge = own.var(axis=1) if len(own) > _LARGEST_READOUT else np.zeros(0)

    def fit(self) -> LeastSquares:
        products = self.rows @ self.rows.T
        products[np.diag_indices(len(self._ridge))] += self._ridge
        left, weights, rank = _solve(products, self._sizes, self._signed)
        rss = max(left[-1, -1], 0.0) + NEGLIGIBLE * self.dof
        variance = rss / (self.dof - rank) if self.dof > rank else np.nan
        reach = _EXTRAPOLATION * np.abs(weights @ self.rows[:-1]).max(initial=0)
        return LeastSquares(weights, rss, variance, reach)

    def partial_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The response less what the covariates explain, and what the model's own terms do."""
        weights, own = self.fit().weights, self._n_own
        return self.rows[-1] - weights[own:] @ self.rows[own:-1], weights[:own] @ self.rows[:own]

    def score(self, fitted: LeastSquares) -> tuple[float, float]:
        """The log-likelihood, less a constant, and the RSS under a fit to other segments."""
        # A regressor that hardly varied in training can have any weight at all.
        prediction = np.clip(fitted.weights @ self.rows[:-1], -fitted.reach, fitted.reach)
        rss = np.sum((self.rows[-1] - prediction) ** 2)
        return -0.5 * (self.dof * np.log(fitted.variance) + rss / fitted.variance), rss
