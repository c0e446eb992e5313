"""Fit, cross-validate and compare several learners in one call."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Label, Seed, counted, require_known
from neurorl._display import Displayable, as_html
from neurorl.analysis import summaries
from neurorl.analysis.comparison import Comparison, compare
from neurorl.analysis.conclusion import YES, Conclusion
from neurorl.analysis.first_use import compiling_ahead
from neurorl.analysis.methods import methods_of
from neurorl.analysis.questions import conclude_signals
from neurorl.analysis.ranking import Standings, conclude_from_scores, with_best
from neurorl.analysis.sharing import Sharing, sharing_between
from neurorl.data.designs import Vary
from neurorl.engine.parameters import HABITS
from neurorl.fitting.candidates import LearnerCandidate
from neurorl.fitting.cross_validation import comparing, held_out_scores, score_all
from neurorl.fitting.fit import Fit, fit_learner, model_name
from neurorl.fitting.parameter_map import Distribution
from neurorl.fitting.study import READOUTS, Bounds, FitOptions, Learners, Study
from neurorl.fitting.trace_scores import TraceScores
from neurorl.observations.behaviour import Behaviour
from neurorl.observations.choices import CHOICES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_ALONE = "The rules were ranked on this signal alone, since it has a learning rate of its own."


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Displayable):
    """What `analyse` found.

    Attributes
    ----------
    conclusions : DataFrame
        A row for each target. `rpe`, `learns` and `rule` are "yes", "no" or "undecided", each with
        its `_effect`, `_low`, `_high`, `_p` and `_n_alone`. Also `best`, `alpha` and `scope`.
    verdict : str
        The conclusions in words.
    fits : dict
        Each `Fit`, by its model's name.
    scores : DataFrame
        As from `cross_validate`.
    comparison : Comparison
        Of those scores.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=8, n_sessions=3, rng=0)
    >>> nrl.analyse(sim.trials, "sarsa").conclusions["learns"].tolist()
    ['yes']
    """

    study: Study
    fits: dict[str, Fit]
    scores: pd.DataFrame
    comparison: Comparison
    warned: list[str]

    @property
    def conclusions(self) -> pd.DataFrame:
        return self.comparison.conclusions

    @property
    def parameters(self) -> pd.DataFrame:
        """Every fit's table, one below the other."""
        tables = {name: fit.table for name, fit in self.fits.items()}
        return _stack(tables, last=["loglik", "n_choices", "aic", "bic", "converged", "note"])

    @property
    def signals(self) -> pd.DataFrame:
        """Every fit's regression weights."""
        return _stack({name: fit.signals for name, fit in self.fits.items()}, last=[])

    @cached_property
    def effects(self) -> pd.DataFrame:
        """With `vary`, `Fit.effects` of the learner that leads on each target."""
        fits = dict.fromkeys(map(self.best, self.comparison.answers))
        tables = {fit.name: fit.effects for fit in fits if fit.has_effects}
        return _stack(tables, last=[]) if tables else pd.DataFrame()

    def best(self, target: Label) -> Fit:
        """The fit of the learner that leads on a target, whether or not it is credited."""
        left_out = self.comparison.answers[
            require_known("target", target, self.comparison.answers)
        ].left_out
        models = Standings(self.comparison.scores.table, target, left_out).models
        return self.fits[next(iter(models.values()))]

    def _credited_by_both(self) -> dict[Label, str]:
        """For each signal, a learner that is among the best for it and for the choices."""
        credited = {k: x.best for k, x in self.comparison.answers.items() if x.learns.answer == YES}
        of_choices = credited.pop(CHOICES, ())
        for term in self.study.measures:
            credited.pop(term.column, None)
        shared = {k: [x for x in best if x in of_choices] for k, best in credited.items()}
        return {signal: learners[0] for signal, learners in shared.items() if learners}

    @cached_property
    def sharing(self) -> Sharing | None:
        """`compare_sharing` for a learner that the verdict credits with choices and a signal."""
        for name in () if self.study.units else self._credited_by_both().values():
            alone = fit_learner(self.study, name, "rpe", "signals")
            return sharing_between(self.study, name, self.fits[name], alone)
        return None

    def findings(self) -> dict[str, str]:
        """The verdict's paragraphs by heading, signals first."""
        answers = self.comparison.answers
        paragraphs = {str(target): conclusion.text() for target, conclusion in answers.items()}
        gaps = (answers[signal].rate_gap(answers[CHOICES]) for signal in self._credited_by_both())
        if text := " ".join(filter(None, gaps)):
            paragraphs["learning rate"] = text
        return paragraphs

    @property
    def verdict(self) -> str:
        return "\n".join(f"{heading}: {text}" for heading, text in self.findings().items())

    @property
    def doubts(self) -> list[str]:
        """Whatever deserves suspicion, beyond what the verdict says."""
        data, notes = self.study.data, [*self.warned, *self.comparison.scores.notes]
        if data.n_missed:
            notes.append(f"Trials without a choice were skipped: {data.n_missed:,}.")
        credited = (k for k, x in self.comparison.answers.items() if x.learns.answer == YES)
        for fit in dict.fromkeys(map(self.best, credited)):
            # Many animals have none of some habit, and so sit at its bound.
            flags, main = fit.diagnostics, ~np.isin(fit.free, [*HABITS, "forget", "decay"])
            unsure = (flags.at_low | flags.at_high | flags.unconstrained)[:, main].any(axis=1)
            if count := int((unsure | ~fit.table["converged"]).sum()):
                notes.append(
                    f"In {fit.name}, the estimates of {counted(count, 'animal')} are at a bound, "
                    "unconstrained or not converged; see their notes in the table of parameters."
                )
        return notes

    def _left_out(self, target: Label) -> list[Label]:
        answers = self.comparison.answers
        return list(answers[require_known("target", target, answers)].left_out)

    def best_error(self, signal: str) -> Fit:
        """As `best`, but with the prediction error as the readout if that was fitted."""
        best = self.best(signal)
        return self.fits.get(model_name(best.learner, "rpe"), best)

    def leads(self, target: Label) -> pd.DataFrame:
        """Animals x models: how far the leading learner is ahead of each, in held-out score.

        The models are the other learners and the best rival. Animals that the verdict left out
        are left out here too, as in `responses` and `time_courses`.
        """
        return summaries.paired_leads(self.comparison.scores.table, target, self._left_out(target))

    def responses(self, signal: str) -> pd.DataFrame:
        """Each animal's mean response by reward, in fifths of the leading learner's expectation."""
        fit = self.best_error(require_known("signal", signal, self.study.signals))
        return summaries.responses_by_expectation(fit, signal, self._left_out(signal))

    def time_courses(self, signal: str, traces: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each animal's mean trace around the events, by reward and the learner's expectation.

        Parameters
        ----------
        signal : str
            The signal's column.
        traces : DataFrame, optional
            From `recordings.align`, with a row for each row of the trials, in their order. A whole
            trace needs none.

        Returns
        -------
        DataFrame
            `event`, `outcome`, `expected` ("low" or "high"), `subject`, `time` and `response`.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, rng=0)
        >>> raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rng=2)[0]
        >>> cleaned = nrl.recordings.preprocess(raw)
        >>> trials = nrl.recordings.responses(cleaned, events)
        >>> result = nrl.analyse(trials, "sarsa", signals={"da_outcome": "outcome"})
        >>> traces = nrl.recordings.align(cleaned, trials["outcome_time"])
        >>> courses = result.time_courses("da_outcome", traces)
        """
        known = require_known("signal", signal, [*self.study.signals, *self.study.traces])
        return summaries.time_courses(self.best_error(known), known, traces, self._left_out(known))

    def methods(self) -> str:
        """A methods paragraph for what was run, and then its references, one a line."""
        return methods_of(self.study, self.fits, self.comparison.answers)

    def plot(self, target: str | None = None, *, ax: "Axes | None" = None) -> "Axes | np.ndarray":
        """Each model's held-out scores, on one target or on all."""
        return self.comparison.plot(target, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        text = "\n".join([self.verdict, *(f"Note: {note}" for note in self.doubts)])
        return text, [self.effects] if len(self.effects) else []

    def _repr_html_(self) -> str:
        shown = ["target", "rpe", "learns", "best", "alpha", "scope"]
        text, tables = self._display()
        return as_html(text, self.conclusions[shown], *tables)


def _stack(tables: dict[str, pd.DataFrame], last: list[str]) -> pd.DataFrame:
    filled = {name: table for name, table in tables.items() if len(table)} or tables
    table = pd.concat(filled, names=["model"]).reset_index("model").reset_index(drop=True)
    if last:
        last = [x for x in table.columns if x.startswith("n_") and x not in last] + last
    return table[[*table.columns.drop(last), *last]]


def analyse(
    trials: pd.DataFrame,
    learners: Learners | None = None,
    *,
    readout: str | Sequence[str] = READOUTS,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    priors: Mapping[str, Distribution] | None = None,
    vary: Vary | None = None,
    signals: Mapping[str, str] | None = None,
    behaviour: Behaviour | None = None,
    unit: str | None = None,
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    drift: str = "auto",
    scale: str = "auto",
    previous_reward: bool = True,
    habits: bool = True,
    regularise: bool = True,
    scored: str | None = None,
    carry_over: bool | None = None,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Analysis:
    """Which learning rule does this signal follow? All that the command `neurorl fit` does.

    Each learner is fitted to the choices, and with each readout to the signals too. All are
    cross-validated beside rivals without a learner. The verdict then answers in turn: is an
    expectation subtracted, is it learnt, and by which rule?

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learners : list or dict, optional
        Several learners, or `{name: learner}`. An option that names a parameter applies to the
        learners that have it. By default sarsa, q_learning and actor_critic; or on a task without
        choices, td. On `events` and `graded` they are the theories made for those.
    readout : str or list
        Each learner is fitted to the signals with each of these.
    habits : bool
        Fit every model's bias, stickiness, choice kernel and lapses, and each learner's forgetting.
        Those named in `fixed` stay fixed.
    regularise : bool
        Give a weak prior to each parameter that `priors` does not name.
    drift, scale, previous_reward
        As in `fit`.
    task, free, fixed, bounds, priors, vary, signals, behaviour, unit, fit_to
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
    with ExitStack() as stack:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            study = comparing(trials, learners, options)
            stack.enter_context(compiling_ahead(study))
            scores, traces = score_all(study, readout)
        pairs = study.with_readouts(readout) if study.is_recorded else []
        of_choices = [fit_learner(study, name) for name in study.choosers()]
        with_signals = [fit_learner(study, name, x) for name, x in pairs]
        asked = conclude_signals(study, {fit.learner: fit.values() for fit in of_choices})
    fits = {fit.name: fit for fit in [*of_choices, *with_signals]}
    for column, conclusion in asked.items():
        if _has_own_rate(conclusion, with_signals):
            scores = _scored_alone(study, column, pairs, scores)
            asked[column] = replace(
                conclusion, assumption=f"{conclusion.assumption} {_ALONE}".strip()
            )
    comparison = compare(scores, nonfinite="drop", rng=rng)
    answers: dict[Label, Conclusion] = {}
    targets = [*study.signals, *study.traces, *(term.column for term in study.measures), CHOICES]
    for target in (x for x in targets if x in comparison.answers):
        if traces and target in study.traces:
            answers[target] = _of_trace(traces, target)
        elif target in asked:
            standings = Standings(comparison.scores.table, target, asked[target].left_out)
            answers[target] = with_best(asked[target], standings)
        else:
            answers[target] = _with_rates(comparison.answers[target], fits)
    warned = [str(x.message) for x in caught or () if x.category is UserWarning]
    comparison = replace(comparison, answers=answers)
    return Analysis(study, fits, scores, comparison, list(dict.fromkeys(warned)))


def _has_own_rate(conclusion: Conclusion, fits: Sequence[Fit]) -> bool:
    """Whether joint fits force another rate on a signal than the one that it shows by itself.

    A learner with two rates, such as an actor-critic, would then win whatever the true rule.
    """
    joint = [x for x in fits if x.learner == conclusion.rates_under and x.readout != "value"]
    if conclusion.learns.answer != YES or not joint or len(joint[0].spec.terms) == 1:
        return False
    rates = (fit.table.groupby("subject")["alpha"].median().to_dict() for fit in joint)
    return joint[0].study.options.fit_to != CHOICES and all(
        conclusion.differs_from(x, 1.4) for x in rates
    )


def _scored_alone(
    study: Study, column: str, models: Sequence[tuple[str, str]], scores: pd.DataFrame
) -> pd.DataFrame:
    """The scores, with the learners' on one signal replaced by those of fits to it alone."""
    alone = copy.copy(study)
    alone.signals, alone.traces = {column: study.signals[column]}, []
    candidates = [
        LearnerCandidate(
            model_name(name, readout), name, alone.spec(name, readout, "signals"), [column]
        )
        for name, readout in models
    ]
    kept = scores[(scores["target"] != column) | scores["learner"].isna()]
    return pd.concat([kept, held_out_scores(alone, candidates)], ignore_index=True)


def _of_trace(scores: TraceScores, target: Label) -> Conclusion:
    """Learning must show beyond each event's mean time course. The ranking may use that too."""
    learning = conclude_from_scores(scores.beyond_shape, target)
    ranked = with_best(learning, Standings(scores.plain, target, learning.left_out))
    # A trace's baseline is the mean responses, which are listed by that name.
    return replace(ranked, best=tuple(name for name in ranked.best if name != "baseline"))


def _with_rates(conclusion: Conclusion, fits: dict[str, Fit]) -> Conclusion:
    """The choices' rates, under the best learner, if one is credited.

    Choices say little of a critic's rate, so in a tie a learner without an actor gives them.
    """
    credited = conclusion.best if conclusion.learns.answer == YES else ()
    best = [fits[name] for name in credited if name in fits]
    fit = min(best, key=lambda fit: "eta" in fit.free, default=None)
    if fit is None or "alpha" not in fit.free:
        return conclusion
    rates = (
        fit.table.groupby("subject", sort=False)["alpha"]
        .median()
        .dropna()
        .drop(list(conclusion.left_out), errors="ignore")
    )
    return replace(conclusion, alpha=rates.median(), rates=rates.to_dict(), rates_under=fit.learner)
