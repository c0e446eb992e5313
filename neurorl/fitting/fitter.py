"""Fit one model to one subject after another."""

from typing import NamedTuple

import numpy as np

from neurorl.engine.agent import Agent
from neurorl.fitting import priors as prior
from neurorl.fitting.objective import Problem
from neurorl.fitting.plan import Plan, space_of
from neurorl.fitting.search import search
from neurorl.fitting.space import DEFAULT, HIGH, KNEE, LOW, from_cube
from neurorl.fitting.subjects import NO_SIGNALS, Subject
from neurorl.readouts.kinds import readout_matrix
from neurorl.readouts.likelihood import room_for
from neurorl.readouts.regression import Design
from neurorl.readouts.signals import Signals


class Estimate(NamedTuple):
    """One subject's optimum. `place` and `information` are in the optimiser's unit cube."""

    values: np.ndarray
    place: np.ndarray
    information: np.ndarray
    stretch: np.ndarray  # the derivative of each value in its coordinate
    objective: float
    loglik: float  # of the choices
    converged: bool
    n_reached: int
    n_started: int


class Fitter:
    """Each thread needs its own."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.agent = plan, Agent(plan.model, fitting=True)
        self.space = space_of(plan.model)
        self.readout = readout_matrix(plan.readout, self.agent.output_names)
        self.signed = plan.sign == "positive" and len(self.readout) == 1
        self._slots = np.array([self.agent.slots[name] for name in plan.model.free], int)
        self._values = self.agent.floats(self.agent.values)
        self._loglik = self.agent.floats(self.agent.run["loglik"])[0]
        self._has_priors = bool(np.isfinite(plan.priors[:, : prior.A]).any())

    def bounds(self, subject: Subject) -> np.ndarray:
        bounds = self.space.for_rewards(subject.tape)
        if self.plan.fit_to != "choices":
            # As a rate nears 0 the regression scales its regressor up, until only rounding is left.
            is_rate = (bounds[:, LOW] == 0) & (bounds[:, DEFAULT] > 0) & self.space.unitless
            bounds[is_rate, LOW] = 1e-3 * bounds[is_rate, KNEE]
        if self._has_priors:
            bounds[:, LOW] = np.maximum(bounds[:, LOW], self.plan.priors[:, prior.LOW])
            bounds[:, HIGH] = np.minimum(bounds[:, HIGH], self.plan.priors[:, prior.HIGH])
            if (bounds[:, LOW] >= bounds[:, HIGH]).any():
                raise ValueError("A prior gives no weight to any value within its bounds.")
        return bounds

    def problem(self, subject: Subject, counted: np.ndarray, signals: Signals) -> Problem:
        plan, agent, run = self.plan, self.agent, self.agent.run
        signals = NO_SIGNALS if plan.fit_to == "choices" else signals
        agent.load(subject.tape, counted, keep=signals is not NO_SIGNALS)
        return Problem(
            agent.kernel.address,
            run.address,
            subject.tape.n_steps,
            self._slots,
            self._values,
            self._loglik,
            run["information"],
            agent.floats(run["outputs"]),
            self.bounds(subject),
            plan.priors,
            float(plan.fit_to != "signals"),
            self.readout,
            self.signed,
            signals,
            room_for(signals, len(self.readout), len(self._slots)),
        )

    def fit(self, subject: Subject, counted: np.ndarray, signals: Signals) -> Estimate:
        """Fit to the `counted` choices and these signals, replaying all of the subject's steps."""
        problem = self.problem(subject, counted, signals)
        return self.solve(problem, self.plan.starts, self.plan.use_all_starts)

    def solve(self, problem: Problem, starts: np.ndarray, use_all: bool) -> Estimate:
        place, information, top, converged, *counts = search(problem, starts, use_all)
        stretch = [from_cube(problem.bounds, k, u)[1] for k, u in enumerate(place)]
        values, loglik = self._values[self._slots, 0], self._loglik[0]
        return Estimate(
            values, place, information, np.array(stretch), top, loglik, converged, *counts
        )

    def run(self, subject: Subject, values: np.ndarray, counted: np.ndarray) -> float:
        """Replay at these values, for `regressors`, and return the counted choices' loglik."""
        agent, self._values[self._slots, 0] = self.agent, values
        agent.load(subject.tape, counted, keep=bool(subject.recorded))
        agent.kernel.run(agent.run.address, 0, subject.tape.n_steps)
        return self._loglik[0]

    def design(self, signal: Signals) -> Design:
        """The readout's regressors from the last `run`."""
        used = np.flatnonzero(self.readout.any(axis=0))  # an unused extra may hold NaN
        outputs = self.agent.run["outputs"]["value"][used[:, None], signal.step]
        return Design(signal, self.readout[:, used] @ outputs, self.signed)
