import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from neurorl.api import findings
from neurorl.api.compare import compare
from neurorl.api.comparison import Comparison
from neurorl.api.display import Shown, as_html
from neurorl.api.fit_result import Fit
from neurorl.api.sharing import Sharing, rate_gap, sharing_between
from neurorl.api.study import LEARNERS, READOUTS, Study
from neurorl.schema.messages import as_names


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Shown):
    """Every fit by its model's name, their held-out scores, and what follows from them."""

    study: Study
    fits: dict[str, Fit]
    scores: pd.DataFrame
    comparison: Comparison
    sharing: Sharing | None
    warned: list[str]

    @property
    def parameters(self) -> pd.DataFrame:
        tables = {name: fit.table for name, fit in self.fits.items()}
        return _stack(tables, last=["loglik", "n_choices", "aic", "bic", "converged", "note"])

    @property
    def signals(self) -> pd.DataFrame:
        return _stack({name: fit.signals for name, fit in self.fits.items()}, last=[])

    def best(self, target: str) -> Fit:
        """The learner that leads on a target, whether or not it beats the learner-free models."""
        return self.fits[findings.learner_models(self.comparison, target)[0]]

    def findings(self) -> dict[str, str]:
        """The verdict's paragraphs by heading, signals first."""
        order = [x for x in [*self.study.signals, "choices"] if x in self.comparison.merged]
        found = {target: findings.on_target(self.comparison, target) for target in order}
        if self.sharing is not None and rate_gap(self.sharing.of_choices, self.sharing.of_signals):
            found["learning rate"] = self.sharing.verdict
        return found

    @property
    def verdict(self) -> str:
        return "\n".join(f"{heading}: {text}" for heading, text in self.findings().items())

    @property
    def doubts(self) -> list[str]:
        """Whatever deserves suspicion."""
        found = findings.doubts(self.study.data, self.fits, self.comparison, self.study.signals)
        return [*self.warned, *self.comparison.notes, *found]

    def plot(self, target: str | None = None, *, ax: Any = None) -> Any:
        return self.comparison.plot(target, ax=ax)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return "\n".join([self.verdict, *(f"Note: {doubt}" for doubt in self.doubts)]), []

    def _repr_html_(self) -> str:
        return as_html(self._shown()[0], self.comparison.overview())


def _stack(tables: dict[str, pd.DataFrame], last: list[str]) -> pd.DataFrame:
    filled = {name: table for name, table in tables.items() if len(table)} or tables
    table = pd.concat(filled, names=["model"]).reset_index("model").reset_index(drop=True)
    last = [x for x in table.columns if x.startswith("n_") and x not in last and last] + last
    return table[[*table.columns.drop(last), *last]]


def analyse(
    trials: pd.DataFrame,
    learners: Any = LEARNERS,
    *,
    readout: str | Sequence[str] = READOUTS,
    **options: Any,
) -> Analysis:
    """Which learning rule does this signal follow? All that the command `neurorl fit` does.

    Each learner is fitted to the choices, and with each readout to the signals too; then all are
    cross-validated and compared. `options` are those of `fit`, but for `hierarchical`.
    """
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        study = Study(trials, learners, **options)
        scores = study.cross_validate(readout)
    kinds = as_names(readout) if study.signals else []
    fits = [study.fit(name, None) for name in study.choosers()]
    fits += [study.fit(name, kind) for name in study.plans for kind in kinds]
    by_name = {fit.name: fit for fit in fits}
    comparison = compare(scores, nonfinite="drop", rng=options.get("rng", 0))
    sharing = _sharing(study, by_name, scores) if "rpe" in kinds else None
    warned = [str(x.message) for x in caught or () if x.category is UserWarning]
    return Analysis(study, by_name, scores, comparison, sharing, list(dict.fromkeys(warned)))


def _sharing(study: Study, fits: dict[str, Fit], scores: pd.DataFrame) -> Sharing | None:
    """Bellot's test, for the best learner whose two rates differ, or else for the best of all."""
    totals = scores.groupby("model")["score"].mean().round(6)
    names = sorted(study.choosers(), key=lambda name: -totals.get(f"{name}:rpe", 0))
    targets = scores.groupby("subject")["target"].agg(set)
    if not names or not any("choices" in found and len(found) > 1 for found in targets):
        return None
    alone = {name: study.fit(name, "rpe", "signals") for name in names}
    name = next((x for x in names if rate_gap(fits[x], alone[x])), names[0])
    return sharing_between(study, name, fits[name], alone[name])
