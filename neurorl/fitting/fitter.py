"""Fit one model to one subject after another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from neurorl.engine import Learner, Task
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model, parameters_on
from neurorl.fitting import priors as prior
from neurorl.fitting.objective import Problem
from neurorl.fitting.search import most_starts, search
from neurorl.fitting.space import DEFAULT, HIGH, KNEE, LOW, Space, from_cube
from neurorl.fitting.subjects import NO_SIGNALS, Subject
from neurorl.readouts.kinds import readout_matrix
from neurorl.readouts.regression import Design
from neurorl.readouts.signals import Signals
from neurorl.schema.messages import listing, require_count, require_known

FIT_TO = ("both", "choices", "signals")


@dataclass(frozen=True)
class Plan:
    """What to fit, to what, and how."""

    model: Model
    priors: np.ndarray
    starts: np.ndarray
    use_all_starts: bool
    fit_to: str = "choices"
    readout: str = "mixture"
    sign: str = "positive"

    @classmethod
    def of(
        cls,
        learner: Learner,
        task: Task,
        free: Iterable[str] = (),
        fixed: Mapping[str, float] | None = None,
        priors: Mapping[str, Any] | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        n_starts: int | None = None,
        rng: Any = None,
    ) -> "Plan":
        if not learner.has_likelihood:
            raise ValueError(f"{learner.name} cannot be fitted: its choices have no gradient.")
        fixed = fixed or {}
        if both := set(free) & set(fixed):
            raise ValueError(f"{listing(sorted(both))} cannot be both free and fixed.")
        usual = [k for k, p in parameters_on(learner, task).items() if p.free and k not in fixed]
        model = Model.of(learner, task, fixed, [*usual, *free])
        for name, (low, high) in (bounds or {}).items():
            declared = model.parameters[require_known("free parameter", name, model.free)]
            if np.isinf(low) and np.isinf(high):
                continue
            low, high = (
                (declared.low if np.isinf(low) else low),
                declared.high if np.isinf(high) else high,
            )
            if not declared.valid[0] <= low < high <= declared.valid[1]:
                raise ValueError(
                    f"The bounds of {name} must rise, and lie within {declared.valid}."
                )
            model.parameters[name] = replace(
                declared, low=low, high=high, unit=0, limits=declared.valid
            )
        count = most_starts(len(model.free)) if n_starts is None else n_starts
        starts = space_of(model).starts(require_count("n_starts", count), rng)
        return cls(model, prior.prior_table(priors or {}, model.free), starts, n_starts is not None)

    def aimed_at(self, fit_to: str, readout: str, sign: str, has_choices: bool) -> "Plan":
        require_known("sign", sign, ("positive", "any"))
        if not (has_choices and self.model.learner.has_policy):
            if fit_to == "choices":
                raise ValueError(
                    f"{self.model.learner.name} makes no choices on these trials, so it can only "
                    "be fitted to signals. Name one, with its event."
                )
            fit_to = "signals"
        return replace(self, fit_to=fit_to, readout=readout, sign=sign)


def space_of(model: Model) -> Space:
    return Space([model.parameters[k] for k in model.free], [model.value(k) for k in model.free])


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
