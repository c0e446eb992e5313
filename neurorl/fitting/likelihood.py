"""What a fit maximises: the sum of its observation terms, and the log prior."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine._numba.bundle import Bundle, call
from neurorl.engine._numba.compiler import compiled
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.fitting.parameter_map import ParameterMap, from_cube, log_prior
from neurorl.observations.choices import Choices
from neurorl.observations.signal import Signal
from neurorl.observations.term import CompiledTerm, Term


@dataclass(frozen=True)
class FitSpec:
    """What to fit, to what, and from where. It can be sent to another process."""

    model: Model
    terms: tuple[Term, ...]  # of the likelihood
    signals: tuple[Signal, ...]  # read out at the optimum, whether or not they are among the terms
    parameters: ParameterMap  # the rule's free parameters, then each term's own
    starts: np.ndarray
    use_all_starts: bool


class Problem(NamedTuple):
    """A likelihood with a subject in place, as the plain arrays that compiled code takes."""

    loop: int  # the address of the rule's kernel
    agent: int
    n_steps: int
    stretch: np.ndarray  # the steps that the rule runs through, from and to; usually all
    skips_cues: np.ndarray  # whether it passes over the steps before each trial's first choice
    of_choices_alone: bool  # only then may those two be changed
    slots: np.ndarray  # of the rule's free parameters in `rule_values`
    rule_values: np.ndarray
    terms: np.ndarray  # for each, the addresses of its kernel and its data
    values: np.ndarray  # of all free parameters; this and the next three are in natural units
    loglik: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    bounds: np.ndarray
    priors: np.ndarray
    n_undefined: np.ndarray  # evaluations so far that were not finite


class Likelihood:
    """A spec bound to its compiled rule and terms. Threads cannot share one.

    Without the `gradient` it is faster, and only the log-likelihood itself is valid.
    """

    def __init__(self, spec: FitSpec, gradient: bool = True) -> None:
        self.spec, self.agent = spec, Agent(spec.model, fitting=True, gradient=gradient)
        self._slots = np.array([self.agent.slots[name] for name in spec.model.free], np.int64)
        self._rule_values = self.agent.floats(self.agent.values)
        n_free, n_rule = len(spec.parameters.names), len(self._slots)
        self._sums = {
            "values": np.zeros(n_free),
            "loglik": np.zeros(1),
            "gradient": np.zeros(n_free),
            "information": np.zeros((n_free, n_free)),
        }
        self._terms, first = [], n_rule
        for term in spec.terms:
            index = [*range(n_rule * gradient), *range(first, first + len(term.parameters))]
            self._terms.append(CompiledTerm(term, self.agent, index, self._sums))
            first += len(term.parameters)
        self._snapshots: list[Bundle] = []
        self._keeps_outputs = any(term.reads_outputs for term in spec.terms)

    def load(self, subject: Subject) -> Problem:
        """Put a subject in place. The problem is valid until the next `load` or `replay`."""
        agent, parameters = self.agent, self.spec.parameters
        agent.load(subject.tape, subject.counted, keep=self._keeps_outputs)
        return Problem(
            loop=agent.kernel.address,
            agent=agent.run.address,
            n_steps=subject.tape.n_steps,
            stretch=np.array([0, subject.tape.n_steps]),
            skips_cues=agent.run["skips_cues"],
            of_choices_alone=all(isinstance(term, Choices) for term in self.spec.terms),
            slots=self._slots,
            rule_values=self._rule_values,
            terms=np.array([term.load(subject) for term in self._terms], np.int64),
            bounds=parameters.bounds(subject.tape),
            priors=parameters.priors,
            n_undefined=np.zeros(1, np.int64),
            **self._sums,
        )

    def load_for_good(self, subject: Subject) -> Bundle:
        """A `Problem` that stays valid, so that compiled code can go from subject to subject."""
        problem = self.load(subject)
        run, terms = self.agent.run.snapshot(), [term.snapshot() for term in self._terms]
        run.replace(stop=np.array(problem.n_steps))
        problem.terms[:, 1] = [term.address for term in terms]
        self._snapshots += [run, *terms]
        return Bundle(**problem._replace(agent=run.address)._asdict())

    def evaluate(
        self, subject: Subject, values: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood at these values, with its gradient and information."""
        problem = self.load(subject)
        problem.values[:] = values
        with self.agent.explaining_errors():
            loglik = _log_likelihood(problem)
        return loglik, problem.gradient.copy(), problem.information.copy()

    def replay(self, subject: Subject, values: np.ndarray, keep: bool = True) -> float:
        """Run the rule alone, with `keep` for its outputs. Gives the counted choices' loglik."""
        agent = self.agent
        self._rule_values[self._slots, 0] = values[: len(self._slots)]
        agent.load(subject.tape, subject.counted, keep)
        with agent.explaining_errors():
            agent.kernel.run(agent.run.address, 0, subject.tape.n_steps)
        return agent.loglik[0]


def log_likelihood(problem: Problem) -> float:
    """At `problem.values`. Leaves the gradient and the information in the problem."""
    for k in range(len(problem.slots)):
        problem.rule_values[problem.slots[k], 0] = problem.values[k]
    call(problem.loop, problem.agent, problem.stretch[0], problem.stretch[1])
    problem.loglik[0] = 0.0
    for k in range(len(problem.values)):
        problem.gradient[k] = 0.0
        for j in range(len(problem.values)):
            problem.information[k, j] = 0.0
    for term in range(len(problem.terms)):
        call(problem.terms[term, 0], problem.terms[term, 1], 0, 0)
    return problem.loglik[0]


_log_likelihood = compiled("the likelihood")(log_likelihood)


class Point(NamedTuple):
    """A position in the unit cube, with the objective's gradient and information there."""

    position: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    jacobian: np.ndarray  # the derivative of each parameter in its coordinate


def new_point(n_free: int) -> Point:
    return Point(np.zeros(n_free), np.zeros(n_free), np.zeros((n_free, n_free)), np.zeros(n_free))


def share_of(problem: Problem) -> float:
    """The share of the steps that the stretch holds."""
    return (problem.stretch[1] - problem.stretch[0]) / problem.n_steps if problem.n_steps else 1.0


def log_posterior(problem: Problem, point: Point) -> float:
    """The objective at `point.position`, or -inf where it is not finite. Fills in the point.

    The likelihood of a stretch of the steps is scaled up, so that it stands for that of them all.
    """
    position, gradient, information, jacobian = point
    for k in range(len(position)):
        problem.values[k], jacobian[k] = from_cube(problem.bounds, k, position[k])
    weight = 1 / share_of(problem)
    total, size = weight * log_likelihood(problem), 0.0
    for k in range(len(position)):
        density, slope, curvature = log_prior(problem.priors, k, problem.values[k])
        total += density
        gradient[k] = (weight * problem.gradient[k] + slope) * jacobian[k]
        for j in range(len(position)):
            information[k, j] = weight * problem.information[k, j] * jacobian[k] * jacobian[j]
        information[k, k] += curvature * jacobian[k] * jacobian[k]
        size += abs(gradient[k]) + abs(information[k, k])
    if math.isfinite(total) and math.isfinite(size):
        return total
    problem.n_undefined[0] += 1
    return -math.inf
