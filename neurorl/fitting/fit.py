"""`fit`, and the `Fit` that it returns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Seed, require_count, require_known
from neurorl._display import FEW_ROWS, Displayable
from neurorl.data.dataset import Dataset, make_dataset
from neurorl.data.designs import Vary
from neurorl.data.subjects import Subject
from neurorl.engine.memory import extras_of
from neurorl.fitting.bootstrap import bootstrap_intervals
from neurorl.fitting.effects import effects_of
from neurorl.fitting.estimates import (
    Diagnostics,
    fit_subjects,
    parameter_table,
    signal_table,
    targets_of,
)
from neurorl.fitting.hierarchy import (
    FEWEST_SUBJECTS,
    Hierarchy,
    fit_hierarchy,
    obstacle_to_hierarchy,
    subject_fits,
)
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.parameter_map import Distribution
from neurorl.fitting.predictive import (
    KEYS,
    play_own_sessions,
    simulated_behaviour,
    values_by_subject,
)
from neurorl.fitting.predictive import behaviour as summarise_behaviour
from neurorl.fitting.study import Bounds, FitOptions, Study
from neurorl.learners import LearnerLike
from neurorl.observations.behaviour import Behaviour
from neurorl.observations.segments import segments_for
from neurorl.simulation.regressors import regressors_of
from neurorl.simulation.replay import replay_dataset

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fit(
    trials: pd.DataFrame,
    learner: LearnerLike,
    *,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    priors: Mapping[str, Distribution] | None = None,
    vary: Vary | None = None,
    signals: Mapping[str, str] | None = None,
    behaviour: Behaviour | None = None,
    unit: str | None = None,
    readout: str = "mixture",
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    drift: str = "auto",
    scale: str = "auto",
    previous_reward: bool = True,
    scored: str | None = None,
    carry_over: bool | None = None,
    hierarchical: bool = False,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> "Fit":
    """Fit a learner to each subject's choices, signals or both.

    Without priors, this is maximum likelihood.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    task : str or Task
        A name such as "bandit", a subclass of `Task`, or an object from `task`.
    free : list
        Held parameters to fit as well. With lmfit's `Parameters`, their `vary`, `min` and `max` are
        followed.
    fixed : dict, optional
        Values for parameters that are not to be fitted; or lmfit's `Parameters`.
    bounds : dict, optional
        `{name: (low, high)}`, in place of the defaults, which scale with the rewards.
    priors : dict, optional
        `{name: a frozen scipy.stats distribution}`, for maximum a posteriori estimates.
    vary : dict, optional
        `{parameter: the right side of a formula}`, such as `{"alpha": "laser"}`. A column may
        change by trial, session or animal. Terms add on the parameter's link; see `Fit.effects`.
    signals : dict, optional
        `{column: event}`. Each is regressed on the readout at its event. On the task `events`,
        "all" stands for every kind, and "trace" for a whole recording from `recordings.with_trace`.
    behaviour : dict, optional
        `{column: (kind, event)}`, where a kind is "counts", "latency", "diffusion" or a subclass of
        `Term`. The first two follow the event's value, or a readout given as a third item.
    unit : str, optional
        The column that names a neuron, fibre or region, in a table with a row for each trial and
        unit. Each is fitted alone; comparisons pool an animal's units.
    readout : str
        "rpe", "value", "mixture", or one of the rule's extras.
    fit_to : str
        "both", "choices" or "signals".
    sign : str
        A single readout's gain is "positive", or has "any" sign.
    covariates : list
        Columns or formulas, such as "C(side)", to regress out of the signals beside the nuisance
        terms below. A response is left out where one is empty. See `Fit.covariates`.
    drift : str
        What is projected out of a signal. "session" is a polynomial in each session, and "offset"
        each session's mean. "shared" is one offset and one polynomial for all of an animal's
        sessions, and "none" one offset. "auto" is "shared" with `carry_over`, and else "session".
    scale : str
        Each session is divided by its "residual" SD, by its "total" SD, or by "none". By default
        it is the first; but on the task `events`, one animal has one gain, so the last.
    previous_reward : bool
        Regress the previous trial's reward out of the signals, since a response can spill over.
    scored : str, optional
        A column whose false rows teach, but enter no score.
    carry_over : bool, optional
        Keep learning from one session to the next. By default it restarts, except on `events`.
    hierarchical : bool
        Shrink the estimates toward the group, whose distribution is estimated too.
    n_starts : int, optional
        By default, as many as each subject's likelihood turns out to need.
    n_jobs : int, optional
        How many workers; -1 is all cores. Results do not depend on it.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    Fit
        The estimates and their standard errors, with a row for each subject.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> fit = nrl.fit(sim.trials, "sarsa")
    >>> fit.free
    ['alpha', 'beta']
    """
    if hierarchical and priors:
        raise ValueError("A hierarchical fit estimates its priors. Leave out priors=.")
    if hierarchical and unit is not None:
        raise ValueError(
            f"With unit={unit!r} each unit is fitted alone, and an animal's units are no "
            "independent sample to shrink toward. `sample` takes unit=, and models the animals."
        )
    study = Study(trials, [learner], FitOptions.among(locals()))
    (name,) = study.models
    return fit_learner(study, name, readout if signals else None, hierarchical=hierarchical)


def fit_learner(
    study: Study,
    learner: str,
    readout: str | None = None,
    fit_to: str | None = None,
    hierarchical: bool = False,
) -> "Fit":
    """Fit one of a study's learners. Without a readout, the signals play no part."""
    spec, subjects = study.spec(learner, readout, fit_to), study.subjects
    hierarchy = None
    if hierarchical:
        hierarchy = fit_hierarchy(spec, subjects, study.options.n_jobs)
        fits = subject_fits(spec, subjects, hierarchy, study.options.n_jobs)
    else:
        fits = fit_subjects(spec, subjects, study.options.n_jobs)
    table, diagnostics = parameter_table(spec, subjects, fits)
    if hierarchy is not None:
        table.loc[hierarchy.used, "log_evidence"] = hierarchy.log_evidence
    table, weights = study.labelled(table), study.labelled(signal_table(spec, subjects, fits))
    return Fit(learner, readout, table, weights, diagnostics, spec, study, hierarchy)


def model_name(learner: str, readout: str | None) -> str:
    return f"{learner}:{readout}" if readout else learner


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayable):
    """What `fit` found.

    Attributes
    ----------
    table : DataFrame
        Each subject's parameters and their `_se`, the choices' `loglik`, and a `note`.
    signals : DataFrame
        Each subject's regression weights, in the signal's units.
    learner, readout : str
        The readout is None for a fit without signals.
    diagnostics : Diagnostics
        What the notes say, as flags.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> fit = nrl.fit(trials, "sarsa", signals={"da_outcome": "outcome"})
    >>> fit.name
    'sarsa:mixture'
    """

    learner: str
    readout: str | None  # None for a fit without signals
    table: pd.DataFrame
    signals: pd.DataFrame
    diagnostics: Diagnostics
    spec: FitSpec
    study: Study
    hierarchy: Hierarchy | None = None
    _most_printed = FEW_ROWS

    @property
    def data(self) -> Dataset:
        return self.study.data

    @property
    def subjects(self) -> list[Subject]:
        return self.study.subjects

    @property
    def name(self) -> str:
        """The learner's name, with the readout if there is one: `sarsa:rpe`."""
        return model_name(self.learner, self.readout)

    @property
    def free(self) -> list[str]:
        """The names of the fitted parameters."""
        return self.spec.parameters.names

    def output_names(self) -> list[str]:
        """The columns of `steps` that come from the learner."""
        model = self.spec.model
        return ["prediction", "rpe", *extras_of(model.learner, model.task), "log_p"]

    def values(self) -> list[dict[str, float] | None]:
        """Each subject's parameters, or None where the fit failed."""
        return values_by_subject(self.spec.model, self._rule_values())

    def _rule_values(self) -> np.ndarray:
        return self._by_subject()[list(self.spec.model.free)].to_numpy(float)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Each subject's trials, replayed at its estimates."""
        return self.replay()

    def replay(self) -> pd.DataFrame:
        """`steps`, made afresh and not kept."""
        model = self.spec.model
        return replay_dataset(self.data, model.learner, self.values(), model.design)

    def regressors(self) -> pd.DataFrame:
        """Your own rows, with the model's quantities at each subject's estimates.

        Returns
        -------
        DataFrame
            The table as it was given, and for each event `EVENT_prediction`, `EVENT_value` and
            their difference `EVENT_rpe`. `choice_value_OPTION` is each option's value before the
            choice. They are empty in a missed trial.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
        >>> fit = nrl.fit(sim.trials, "sarsa")
        >>> errors = fit.regressors()["outcome_rpe"]
        """
        trials, options = self.study.trials, self.study.options
        data = make_dataset(
            trials.reset_index(drop=True), tasks.task(options.task), options.carry_over
        )
        table = regressors_of(trials, data, self.spec.model, self.values())
        return self.study.units.restore(table) if self.study.units else table

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """Each `subject`'s `weight` of each `covariate` on each `signal`, in their own units."""
        names = ["previous_reward"] * self.study.options.previous_reward + self.study.covariates
        likelihood, rows = Likelihood(self.spec), []
        for subject, values in zip(self.subjects, self._rule_values(), strict=True):
            likelihood.replay(subject, np.nan_to_num(values))
            for signal in self.spec.signals:
                weights = np.full(len(names), np.nan)
                if signal.n_observations(subject) and not np.isnan(values).any():
                    weights = signal.covariate_weights(subject, likelihood.agent)
                rows += [
                    (subject.label, signal.column, *x) for x in zip(names, weights, strict=False)
                ]
        columns = ["subject", "signal", "covariate", "weight"]
        return self.study.labelled(pd.DataFrame(rows, columns=columns))

    @property
    def has_effects(self) -> bool:
        """Whether there are formulas, and enough independent subjects to test them over."""
        if not self.spec.model.design.formulas:
            return False
        n_animals = self.table.dropna(subset=self.free, how="all")["subject"].nunique()
        return n_animals >= FEWEST_SUBJECTS and not obstacle_to_hierarchy(self.spec)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Each `parameter` and `term` of `vary`, tested over animals on the link's scale.

        `estimate`, its 95% interval from `low` to `high`, and `p` come from a hierarchical fit. In
        it stickiness and lapses follow the same terms, unless they are `fixed`, since a change in
        either would pass for one in learning. With `unit`, an animal's units share its parameters.
        """
        return effects_of(self.study, self.learner, self.readout)

    @property
    def params(self) -> Any:
        """The estimates as lmfit's `Parameters`; with several subjects, {subject: Parameters}."""
        import lmfit

        by_subject = {subject: lmfit.Parameters() for subject in self.data.subjects}
        for subject, row in self._by_subject().iterrows():
            for name, declared in (
                self.spec.model.parameters | self.spec.parameters.declared
            ).items():
                if name in row:
                    key = re.sub(r"\W+", "_", name).rstrip("_")  # lmfit refuses "alpha:laser"
                    by_subject[subject].add(key, row[name], name in self.free, *declared.valid)
                    error = row[f"{name}_se"]
                    by_subject[subject][key].stderr = None if np.isnan(error) else error
        return by_subject if len(by_subject) > 1 else by_subject[self.data.subjects[0]]

    def _by_subject(self) -> pd.DataFrame:
        """In the order of the data, even if `table` has been sorted since."""
        units = self.study.units
        labels = units.labels(self.table) if units else self.table["subject"]
        return self.table.set_index(labels).reindex(self.data.subjects)

    def _group(self) -> Hierarchy:
        if self.hierarchy is None:
            raise ValueError("Only a fit with hierarchical=True has a group and evidence.")
        return self.hierarchy

    @property
    def group(self) -> pd.DataFrame:
        """Each parameter's `mean` and `sd` over subjects on its `scale`; and in its own units the
        `median`, with the range from `low` to `high` that holds 95% of subjects."""
        return self._group().table()

    @property
    def evidence(self) -> pd.DataFrame:
        """Each subject's log evidence, its parameters integrated out, for `model_selection`."""
        subjects = self._by_subject().index[self._group().used]
        scores = self._group().log_evidence
        return pd.DataFrame({"model": self.name, "subject": subjects, "score": scores})

    def intervals(self, n_resamples: int = 100, rng: Seed = 0) -> pd.DataFrame:
        """95% intervals from a block bootstrap of the responses, for a fit to signals alone.

        They need no gradient, so they suit a rule with thresholds. Each resample is a new fit.

        Parameters
        ----------
        n_resamples : int
            For each subject.
        rng : int or Generator
            A seed or a NumPy generator. Equal seeds give equal results.

        Returns
        -------
        DataFrame
            `subject`, `parameter`, `estimate`, `low` and `high`.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
        >>> options = {"signals": {"da_outcome": "outcome"}, "fit_to": "signals"}
        >>> fit = nrl.fit(nrl.record(sim, rng=1), "sarsa", **options)
        >>> table = fit.intervals(n_resamples=20)
        """
        estimates, n_jobs = self._by_subject()[self.free].to_numpy(), self.study.options.n_jobs
        return bootstrap_intervals(self.spec, self.subjects, estimates, n_resamples, n_jobs, rng)

    def traces(self, signal: str) -> pd.DataFrame:
        """A signal's `response` and the `fitted` readout, with the nuisance terms removed.

        Parameters
        ----------
        signal : str
            The signal's column.

        Returns
        -------
        DataFrame
            A row for each observation, with `subject`, `session` and `trial`.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
        >>> fit = nrl.fit(nrl.record(sim, rng=1), "sarsa", signals={"da_outcome": "outcome"})
        >>> table = fit.traces("da_outcome")
        """
        terms = {term.column: term for term in self.spec.signals}
        term = terms[require_known("signal", signal, terms)]
        likelihood, parts = Likelihood(self.spec), []
        for subject, values in zip(
            self.subjects, self._by_subject()[self.free].to_numpy(), strict=True
        ):
            own = segments_for(subject, signal).in_own_units()
            if len(own.step) and not np.isnan(values).any():
                likelihood.replay(subject, values)
                response, fitted = term.design_matrix(own, likelihood.agent).partial_fit()
                keys = self.data.table[["subject", "session", "trial"]].iloc[
                    subject.tape.row[own.step]
                ]
                parts.append(keys.assign(response=response, fitted=fitted))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def simulate(self, rng: Seed = None) -> pd.DataFrame:
        """Synthetic trials, in which the model plays each subject's own sessions by itself.

        The odds that the subject faced need not be known: see `tasks.yoked`. To play a task of your
        choosing instead, call `simulate(task, learner, fit.table)`.

        Parameters
        ----------
        rng : int or Generator
            A seed or a NumPy generator. Equal seeds give equal results.

        Returns
        -------
        DataFrame
            A table of trials like the one that was fitted.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
        >>> fit = nrl.fit(sim.trials, "sarsa")
        >>> len(fit.simulate(rng=1)) == len(sim.trials)
        True
        """
        return play_own_sessions(self.data, self.spec.model, self.values(), rng)

    def check(self, n_repeats: int = 5, rng: Seed = 0) -> pd.DataFrame:
        """Stay probabilities and learning curves of the `animals`, and of the simulated `model`.

        Parameters
        ----------
        n_repeats : int
            How many simulations to average.
        rng : int or Generator
            A seed or a NumPy generator. Equal seeds give equal results.

        Returns
        -------
        DataFrame
            `subject`, `measure`, `condition`, `animals` and `model`.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
        >>> fit = nrl.fit(sim.trials, "sarsa")
        >>> stays = fit.check().query("measure == 'stay'")
        """
        streams = np.random.default_rng(rng).spawn(
            require_count("n_repeats", n_repeats, most=10_000)
        )
        rows = self._rule_values()
        made = [simulated_behaviour(self.data, self.spec.model, rows, x) for x in streams]
        model = pd.concat(made).groupby(KEYS, sort=False)["value"].mean().rename("model")
        return (
            summarise_behaviour(self.data).rename(columns={"value": "animals"}).join(model, on=KEYS)
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes | np.ndarray":
        """Each subject's estimates, with intervals of two standard errors."""
        from neurorl.plots.parameters import plot_parameters

        return plot_parameters({self.name: self.table}, self.free, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        target = " and ".join(targets_of(self.spec))
        heading = f"{self.name} on {self.data.task.name}, fitted to the {target} of each subject"
        table = self.table.drop(columns=["aic", "converged", "n_starts", "n_agreeing"])
        signals = [self.signals] if self.readout else []
        group = [] if self.hierarchy is None else [self.group]
        if self.readout and self.study.options.covariates:
            signals.append(self.covariates)
        if self.has_effects:
            group.append(self.effects)
        return heading, [table.dropna(axis=1, how="all"), *signals, *group]
