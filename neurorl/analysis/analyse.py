"""Fit, cross-validate and compare several learners in one call."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Label, Seed, as_names
from neurorl._display import Displayable, as_html
from neurorl.analysis import findings
from neurorl.analysis.comparison import Comparison, compare
from neurorl.analysis.sharing import Sharing, rate_gap, sharing_between
from neurorl.fitting.cross_validation import score_study
from neurorl.fitting.fit import Fit, fit_learner, model_name
from neurorl.fitting.parameter_map import Distribution
from neurorl.fitting.study import LEARNERS, READOUTS, Bounds, FitOptions, Learners, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Displayable):
    """What `analyse` found.

    Attributes
    ----------
    fits : dict
        Each `Fit`, by its model's name.
    scores : DataFrame
        As from `cross_validate`.
    comparison : Comparison
        Of those scores.
    sharing : Sharing or None
        Whether choices and signals share their parameters.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> list(nrl.analyse(sim.trials, "sarsa").fits)
    ['sarsa']
    """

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

    def best(self, target: Label) -> Fit:
        """The learner that leads on a target, whether or not it beats the learner-free models."""
        return self.fits[findings.learner_models(self.comparison, target)[0]]

    def findings(self) -> dict[str, str]:
        """The verdict's paragraphs by heading, signals first."""
        order = [x for x in [*self.study.signals, "choices"] if x in self.comparison.merged]
        paragraphs = {target: findings.on_target(self.comparison, target) for target in order}
        if self.sharing is not None and rate_gap(self.sharing.of_choices, self.sharing.of_signals):
            paragraphs["learning rate"] = self.sharing.verdict
        return paragraphs

    @property
    def verdict(self) -> str:
        return "\n".join(f"{heading}: {text}" for heading, text in self.findings().items())

    @property
    def doubts(self) -> list[str]:
        """Whatever deserves suspicion."""
        concerns = findings.doubts(self.study.data, self.fits, self.comparison, self.study.signals)
        return [*self.warned, *self.comparison.notes, *concerns]

    def plot(self, target: str | None = None, *, ax: "Axes | None" = None) -> "Axes | np.ndarray":
        return self.comparison.plot(target, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        return "\n".join([self.verdict, *(f"Note: {doubt}" for doubt in self.doubts)]), []

    def _repr_html_(self) -> str:
        return as_html(self._display()[0], self.comparison.overview())


def _stack(tables: dict[str, pd.DataFrame], last: list[str]) -> pd.DataFrame:
    filled = {name: table for name, table in tables.items() if len(table)} or tables
    table = pd.concat(filled, names=["model"]).reset_index("model").reset_index(drop=True)
    if last:
        last = [x for x in table.columns if x.startswith("n_") and x not in last] + last
    return table[[*table.columns.drop(last), *last]]


def analyse(
    trials: pd.DataFrame,
    learners: Learners = LEARNERS,
    *,
    readout: str | Sequence[str] = READOUTS,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    priors: Mapping[str, Distribution] | None = None,
    signals: Mapping[str, str] | None = None,
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    scored: str | None = None,
    carry_over: bool = False,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Analysis:
    """Which learning rule does this signal follow? All that the command `neurorl fit` does.

    Each learner is fitted to the choices, and with each readout to the signals too. Then all are
    cross-validated and compared.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learners : list or dict
        Several learners, or `{name: learner}`. An option that names a parameter applies to the
        learners that have it.
    readout : str or list
        Each learner is fitted to the signals with each of these.
    task, free, fixed, bounds, priors, signals, fit_to
        As in `fit`.
    sign, covariates, scored, carry_over, n_starts, n_jobs, rng
        As in `fit`.

    Returns
    -------
    Analysis
        The verdict, with every fit and score behind it.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> analysis = nrl.analyse(trials, "sarsa", signals={"da_outcome": "outcome"})
    >>> text = analysis.verdict
    """
    options = FitOptions.among(locals())
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        study = Study(trials, learners, options)
        scores = score_study(study, readout)
    kinds = as_names(readout) if study.signals else []
    fits = [fit_learner(study, name) for name in study.choosers()]
    fits += [fit_learner(study, name, kind) for name in study.models for kind in kinds]
    by_name = {fit.name: fit for fit in fits}
    comparison = compare(scores, nonfinite="drop", rng=rng)
    sharing = _sharing(study, by_name, scores) if "rpe" in kinds else None
    warned = [str(x.message) for x in caught or () if x.category is UserWarning]
    return Analysis(study, by_name, scores, comparison, sharing, list(dict.fromkeys(warned)))


def _sharing(study: Study, fits: dict[str, Fit], scores: pd.DataFrame) -> Sharing | None:
    """Bellot's test, for the best learner whose two rates differ, or else for the best of all."""
    totals = scores.groupby("model")["score"].mean().round(6)
    names = sorted(study.choosers(), key=lambda name: -totals.get(model_name(name, "rpe"), 0))
    targets = scores.groupby("subject")["target"].agg(set)
    if not names or not any("choices" in own and len(own) > 1 for own in targets):
        return None
    alone = {name: fit_learner(study, name, "rpe", "signals") for name in names}
    name = next((x for x in names if rate_gap(fits[x], alone[x])), names[0])
    return sharing_between(study, name, fits[name], alone[name])
