"""What to fit, to what, and how."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurorl.engine import Learner, Task
from neurorl.engine.model import Model, parameters_on
from neurorl.fitting import priors as prior
from neurorl.fitting.search import most_starts
from neurorl.fitting.space import Space
from neurorl.schema.messages import listing, require_count, require_known

FIT_TO = ("both", "choices", "signals")
MAX_STARTS = 100_000


@dataclass(frozen=True)
class Plan:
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
            low = declared.low if np.isinf(low) else low
            high = declared.high if np.isinf(high) else high
            if not declared.valid[0] <= low < high <= declared.valid[1]:
                raise ValueError(
                    f"The bounds of {name} must rise, and lie within {declared.valid}."
                )
            model.parameters[name] = replace(
                declared, low=low, high=high, unit=0, limits=declared.valid
            )
        count = most_starts(len(model.free)) if n_starts is None else n_starts
        starts = space_of(model).starts(require_count("n_starts", count, most=MAX_STARTS), rng)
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
