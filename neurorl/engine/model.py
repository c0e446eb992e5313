"""A learner on a task: which parameters it has, which are free, and what the others equal."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real

from neurorl._checks import require_known
from neurorl.engine.design import NO_DESIGN, Design
from neurorl.engine.fourier import Fourier
from neurorl.engine.learner import Learner
from neurorl.engine.parameters import Parameter
from neurorl.engine.task import Task


def parameters_on(learner: Learner, task: Task, design: Design = NO_DESIGN) -> dict[str, Parameter]:
    """The learner's, with the task's defaults and the ones that it frees; then the effects."""
    own = {
        name: replace(
            declared,
            default=task.defaults.get(name, declared.default),
            free=declared.free or name in task.frees,
        )
        for name, declared in learner.all_parameters().items()
    }
    return own | design.parameters(own)


def check_value(name: str, number: object, parameters: Mapping[str, Parameter]) -> float:
    low, high = parameters[require_known("parameter", name, parameters)].valid
    if not (isinstance(number, Real) and low <= float(number) <= high and isfinite(number)):
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}; got {number}.")
    return float(number)


@dataclass(frozen=True)
class Model:
    """All that is needed to build an `Agent`. Unlike one, it can be sent to another process.

    `given` holds the values that replace defaults; gradients are taken in the order of `free`.
    """

    learner: Learner
    task: Task
    parameters: dict[str, Parameter]
    given: dict[str, float]
    free: tuple[str, ...] = ()
    design: Design = NO_DESIGN

    @classmethod
    def of(
        cls,
        learner: Learner,
        task: Task,
        given: Mapping[str, float] | None = None,
        free: Iterable[str] = (),
        design: Design = NO_DESIGN,
    ) -> "Model":
        parameters = parameters_on(learner, task, design)
        values = {name: check_value(name, x, parameters) for name, x in (given or {}).items()}
        wanted = {require_known("parameter", name, parameters) for name in free}
        if learner.policy == "auto" and "beta" in {*values, *wanted} and "epsilon" in parameters:
            parameters["epsilon"] = replace(parameters["epsilon"], default=0.0)
        if task.n_dimensions:
            task, seen = copy.copy(task), learner.feature_settings
            task.basis = Fourier(task.bounds[0], task.bounds[1], seen["order"], seen["axis_order"])
            task.n_features = task.basis.size
        in_order = tuple(k for k in parameters if k in wanted)
        return cls(learner, task, parameters, values, in_order, design)

    def with_design(self, design: Design, free: Iterable[str] = ()) -> "Model":
        """With another design, whose effects are free, as these further parameters are."""
        old = {effect.name for effect in self.design.effects}
        own = {k: p for k, p in self.parameters.items() if k not in old}
        effects, wanted = design.parameters(own), {*self.free, *free}
        for effect in design.between:
            if effect.parameter not in wanted:
                raise ValueError(
                    f"{effect.parameter} is fixed, so it cannot differ between animals by "
                    f"{effect.term}. Leave it free."
                )
        in_order = (*(k for k in own if k in wanted), *effects)
        return replace(self, parameters=own | effects, free=in_order, design=design)

    def is_set(self, name: str) -> bool:
        return name in self.given or name in self.free

    def owner(self, name: str) -> str:
        """The parameter whose value this one takes: itself, unless it is tied to another."""
        default = self.parameters[name].default
        return self.owner(default) if isinstance(default, str) and not self.is_set(name) else name

    def value(self, name: str) -> float:
        number = self.given.get(name, self.parameters[name].default)
        return self.value(number) if isinstance(number, str) else number

    def divisor(self, name: str) -> int:
        """Of a parameter. Scaled step sizes are shared among the weights that they move."""
        if not (self.task.basis and self.learner.feature_settings["scaled"]):
            return 1
        if name != "eta" and name.partition("_")[0] != "alpha":
            return 1
        if name in self.design.varied:
            raise ValueError(
                f"{name} cannot both vary and be scaled. Give the learner scaled=False."
            )
        return self.task.n_features * (self.task.n_actions if name == "eta" else 1)

    @property
    def greedy(self) -> bool:
        policy = self.learner.policy
        return policy == "greedy" or (policy == "auto" and not self.is_set("beta"))
