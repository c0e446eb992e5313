"""What the learners might expect at each observation, over a range of their parameters.

Regions differ, and dopamine may be slower than behaviour. So each signal is tried against a grid of
learning rates, with the other parameters at their defaults and at the choices' estimates.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from neurorl.data.subjects import Subject
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.parameters import HABITS
from neurorl.fitting.parameter_map import ParameterMap, from_cube
from neurorl.observations.readouts import NEARBY

RATES = np.append(np.geomspace(0.004, 0.75, 19), [0.87, 1.0])
_N_DRAWS = 4  # settings of a rule's further parameters, for each of which every rate is tried
_USUAL = {"alpha", "beta", "gamma", "lam", "q0", "alpha_neg", "forget", *HABITS}

Values = Mapping[str, float]


class Family(NamedTuple):
    """Settings of one learner that differ only in their rate, if it has one."""

    learner: str
    settings: list[Values]
    from_choices: Sequence[Values | None] | None = None  # each subject's other parameters

    @property
    def rates(self) -> np.ndarray:
        return np.array([values.get("alpha", np.nan) for values in self.settings])


def families_of(
    name: str, model: Model, subject: Subject, from_choices: Sequence[Values | None] | None
) -> Iterator[Family]:
    """`subject` gives the unit of reward, and `from_choices` each subject's fit to its choices."""
    rates: list[Values] = [{}]
    if "alpha" in model.free:
        alpha = model.parameters["alpha"]
        rates = [{"alpha": x} for x in np.unique(RATES.clip(alpha.low, alpha.high))]
    yield Family(name, rates)
    if from_choices is not None:
        yield Family(name, rates, from_choices)
    if "lam" in model.parameters and "lam" not in model.given and model.task.max_steps > 2:
        # With a full trace a cue learns as fast as the outcome, as in Rescorla and Wagner's rule.
        yield Family(name, [{**rate, "lam": 1.0} for rate in rates])
    further = [k for k in model.free if k not in _USUAL]
    if further and (from_choices is None or len(rates) == 1):
        declared = {k: model.parameters[k] for k in further}
        bounds = ParameterMap(declared, [model.value(k) for k in further], {}).bounds(subject.tape)
        n_draws = _N_DRAWS if len(rates) > 1 else 2 * len(RATES)
        points = qmc.Halton(len(further), scramble=False).random(n_draws + 1)[1:]
        draws = [{k: from_cube(bounds, i, u[i])[0] for i, k in enumerate(further)} for u in points]
        if len(rates) == 1:
            yield Family(name, list(draws))
        for draw in draws if len(rates) > 1 else ():
            yield Family(name, [{**draw, **rate} for rate in rates])


class Replayer:
    """Runs one learner's families. It holds the rule's memory, so threads cannot share one."""

    def __init__(self, model: Model) -> None:
        self.model = model
        traced = ["lam"] if "lam" in model.parameters else []
        self._defaults = {k: model.value(k) for k in [*model.free, *traced] if k not in HABITS}

    @cached_property
    def _agent(self) -> Agent:
        model = self.model
        return Agent(
            Model.of(model.learner, model.task, model.given | self._defaults, design=model.design)
        )

    def outputs(self, family: Family, k: int, subject: Subject, steps: np.ndarray) -> np.ndarray:
        """For the k-th subject: (prediction, rpe) x settings x these steps."""
        agent, tape = self._agent, subject.tape
        own = (family.from_choices[k] or {}) if family.from_choices else {}
        agent.set(self._defaults | {name: x for name, x in own.items() if name in self._defaults})
        agent.load(tape, np.zeros(tape.n_steps, bool), keep=True)
        outputs = np.empty((2, len(family.settings), len(steps)))
        for i, values in enumerate(family.settings):
            agent.set(values)
            agent.replay(slice(0, tape.n_steps))
            outputs[:, i] = agent.run["outputs"][:2, steps]
            if NEARBY in agent.output_names:  # part of the error, and no part of the value ahead
                nearby = agent.run["outputs"][agent.output_names.index(NEARBY), steps]
                outputs[:, i] += [-nearby, nearby]
        outputs[:, ~(np.abs(outputs).max(axis=(0, 2)) < 1e100)] = 0  # a setting that diverges
        return outputs
