"""`sample`, and the `Posterior` that it returns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Seed, import_extra, listing, require_count
from neurorl._display import FEW_ROWS, Displayable
from neurorl.data.designs import Vary
from neurorl.engine.design import Effect
from neurorl.fitting.effects import guarded_formulas, spec_with_formulas
from neurorl.fitting.estimates import targets_of
from neurorl.fitting.fit import model_name
from neurorl.fitting.group import group_model
from neurorl.fitting.hierarchy import Hierarchy
from neurorl.fitting.likelihood import FitSpec
from neurorl.fitting.parameter_map import STARTS_IN_BLOCK
from neurorl.fitting.predictive import KEYS, behaviour, simulated_behaviour
from neurorl.fitting.sampler.chains import Draws, Target
from neurorl.fitting.sampler.convergence import LEAST_ESS, MOST_R_HAT
from neurorl.fitting.sampler.run import PriorPairs, has_converged, run_chains, tabulate_priors
from neurorl.fitting.study import Bounds, FitOptions, Study
from neurorl.fitting.tempering import fit_tempered, signals_in
from neurorl.learners import LearnerLike
from neurorl.observations.behaviour import Behaviour

MAX_NUMBERS = 500_000_000  # in all the draws
_INTERVAL = (0.025, 0.975)


def sample(
    trials: pd.DataFrame,
    learner: LearnerLike,
    *,
    chains: int = 4,
    draws: int = 1000,
    thin: int | None = None,
    group_priors: PriorPairs | None = None,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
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
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> "Posterior":
    """Draw from the posterior of a group of subjects.

    Each parameter is normal over subjects on its link's scale: logit, log or linear.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    chains, draws : int
        How many chains, and how many draws each keeps after warming up.
    thin : int, optional
        Sweeps for each draw. By default it starts at 1, and grows until the run converges.
    group_priors : dict, optional
        `{name: (prior of the group's mean, prior of its SD)}` on the link's scale, as frozen
        scipy.stats distributions. The first is normal. None keeps a default.
    bounds : dict, optional
        `{name: (low, high)}`. The parameter's link is then the logit of its place between them.
    unit : str, optional
        As in `fit`, but an animal's units share its parameters. Each has its own weights.
    task, free, fixed, vary, signals, behaviour, readout, fit_to, sign
        As in `fit`.
    covariates, drift, scale, previous_reward, scored, carry_over, n_starts, n_jobs, rng
        As in `fit`.

    Returns
    -------
    Posterior
        The draws and their summary. A run that has not converged warns, and says so when printed.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> nrl.sample(sim.trials, "sarsa").draws["alpha"].shape
    (4, 1000, 4)
    """
    study = Study(trials, [learner], FitOptions.among(locals()), by_animal=True)
    shape = require_count("chains", chains), require_count("draws", draws, 10)
    if thin is not None:
        require_count("thin", thin)
    ((name, model),) = study.models.items()
    if model.learner.draws_random_numbers:
        raise ValueError(f"{name} draws random numbers, so it has no likelihood to sample from.")
    for k in bounds or ():
        declared = model.parameters[k]
        model.parameters[k] = replace(declared, limits=(declared.low, declared.high))
    own_readout = readout if signals else None
    formulas = guarded_formulas(study, name, own_readout)
    spec = spec_with_formulas(study, name, own_readout, formulas, free=(), centre=False)
    if chains * draws * len(study.subjects) * len(spec.parameters.names) > MAX_NUMBERS:
        raise ValueError("So many draws would not fit in memory. Keep fewer, with a larger thin=.")
    if not spec.use_all_starts:
        spec = replace(spec, starts=spec.starts[: 2 * STARTS_IN_BLOCK])
    priors = tabulate_priors(group_model(spec, study.subjects), group_priors or {})
    spec, hierarchy = fit_tempered(spec, study.subjects, n_jobs)
    subjects = list(compress(study.subjects, hierarchy.used))
    target = Target(spec, subjects, hierarchy.model.loadings, priors)
    made, diagnostics, sweeps = run_chains(
        target, hierarchy, shape, thin, n_jobs, np.random.default_rng(rng)
    )
    named, summary = _set_out(made, hierarchy, [subject.label for subject in subjects])
    label = model_name(name, own_readout)
    posterior = Posterior(label, named, summary.join(diagnostics), sweeps, spec, study)
    if not posterior.converged:
        warnings.warn(posterior.convergence(), stacklevel=2)
    return posterior


def _set_out(
    made: Draws, hierarchy: Hierarchy, labels: list[Any]
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """The draws by name, and a row for each coefficient, each SD and each subject's parameter."""
    parameters, names = hierarchy.parameters, hierarchy.model.names
    natural, n = parameters.natural(made.subjects), len(parameters.names)
    everyone = np.full((n, *natural.shape[:2], len(hierarchy.used)), np.nan)
    everyone[..., hierarchy.used] = np.moveaxis(natural, 3, 0)
    group = {f"{name}_mean": made.coefficients[..., k] for k, name in enumerate(names)}
    group |= {f"{name}_sd": made.sds[..., k] for k, name in enumerate(parameters.names)}
    every = np.dstack([*group.values(), natural.reshape(*natural.shape[:2], -1)])
    low, high = np.quantile(every, _INTERVAL, axis=(0, 1))
    summary = pd.DataFrame(
        {
            "parameter": [*group, *parameters.names * len(labels)],
            "subject": pd.Series(
                [None] * len(group) + [x for x in labels for _ in range(n)], dtype=object
            ),
            "mean": every.mean(axis=(0, 1)),
            "sd": every.std(axis=(0, 1), ddof=1),
            "low": low,
            "high": high,
        }
    )
    return dict(zip(parameters.names, everyone, strict=True)) | group, summary


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Displayable):
    """What `sample` drew.

    Attributes
    ----------
    draws : dict of ndarray
        "alpha" is chains x draws x subjects, in natural units, and NaN for a subject without data.
        "alpha_mean" and "alpha_sd" are chains x draws, on the link's scale.
    summary : DataFrame
        Each quantity's `mean`, `sd`, central 95% from `low` to `high`, `r_hat`, `ess_bulk` and
        `ess_tail`. The group's rows come first, and have no `subject`.
    thin : int
        The sweeps that each draw took.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> nrl.sample(sim.trials, "sarsa").converged
    True
    """

    name: str
    draws: dict[str, np.ndarray]
    summary: pd.DataFrame
    thin: int
    spec: FitSpec
    study: Study
    _most_printed = FEW_ROWS

    @property
    def subjects(self) -> list[Any]:
        """The labels along the last axis of a parameter's draws."""
        return self.study.data.subjects

    @property
    def group(self) -> pd.DataFrame:
        """The group's rows of `summary`."""
        rows = self.summary[self.summary["subject"].isna()].drop(columns="subject")
        return rows.astype(dict.fromkeys(["ess_bulk", "ess_tail"], int))

    @property
    def converged(self) -> bool:
        """Whether every R-hat is below 1.01, and every effective sample size at least 400."""
        return bool(has_converged(self.summary).all())

    def convergence(self) -> str:
        """That, in words."""
        rows, ess = self.summary, self.summary[["ess_bulk", "ess_tail"]].min(axis=None)
        figures = (
            f"the largest R-hat is {rows['r_hat'].max():.3f} and the least effective sample size "
            f"{ess:,.0f}"
        )
        if self.converged:
            return f"The chains converged: {figures}."
        names = listing(rows.loc[~has_converged(rows), "parameter"].unique())
        return (
            f"The chains have NOT converged for {names}, so do not report these numbers: "
            f"{figures}, where they should be below {MOST_R_HAT} and at least {LEAST_ESS}. Raise "
            "draws= or thin=, or fix a parameter that the data do not constrain."
        )

    @property
    def effects(self) -> pd.DataFrame:
        """Each `parameter` and `term` of `vary`: the group's mean effect on the link's scale.

        `low` to `high` holds 95% of the draws, and `p` is twice the share on the rarer side of 0.
        """
        (asked,), rows = self.study.models.values(), []
        for effect in asked.design.all_effects():
            x = self.draws[f"{effect.name}_mean"]
            rarer = min(np.sum(x > 0), np.sum(x < 0))
            p = min(2 * (rarer + 1) / (x.size + 1), 1.0)
            rows.append((*effect, x.mean(), *np.quantile(x, _INTERVAL), p))
        return pd.DataFrame(rows, columns=[*Effect._fields, "estimate", "low", "high", "p"])

    def check(self, n_repeats: int = 40, rng: Seed = 0) -> pd.DataFrame:
        """Posterior predictive stay probabilities and learning curves, as means over subjects.

        Parameters
        ----------
        n_repeats : int
            How many draws play the subjects' own sessions, as in `Fit.simulate`.
        rng : int or Generator
            A seed or a NumPy generator. Equal seeds give equal results.

        Returns
        -------
        DataFrame
            `measure`, `condition`, `animals`, and the simulations' mean `model` and their central
            95% from `low` to `high`.

        Examples
        --------
        >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
        >>> table = nrl.sample(sim.trials, "sarsa").check(n_repeats=5)
        """
        model, data, keys = self.spec.model, self.study.data, KEYS[1:]
        pooled = [self.draws[name].reshape(-1, len(self.subjects)) for name in model.free]
        generator, means = np.random.default_rng(rng), []
        for _ in range(require_count("n_repeats", n_repeats, most=10_000)):
            draw = generator.integers(len(pooled[0])) if pooled else 0
            rows = np.reshape([x[draw] for x in pooled], (len(pooled), len(self.subjects))).T
            made = simulated_behaviour(data, model, rows, generator)
            means.append(made.groupby(keys, sort=False)["value"].mean())
        by_condition = pd.concat(means).groupby(keys, sort=False)
        low, high = (by_condition.quantile(q) for q in _INTERVAL)
        animals = behaviour(data).groupby(keys, sort=False)["value"].mean().to_frame("animals")
        return animals.assign(model=by_condition.mean(), low=low, high=high).reset_index()

    def to_arviz(self) -> Any:
        """The draws as ArviZ's `InferenceData`, with the dimension `subject`."""
        arviz = import_extra("arviz", "arviz")
        dims = {name: ["subject"] for name in self.spec.parameters.names}
        return arviz.from_dict(posterior=self.draws, coords={"subject": self.subjects}, dims=dims)

    def plot(self, ax: Any = None) -> np.ndarray:
        """For each parameter: the group's mean and SD by chain, and each subject's interval."""
        from neurorl.plots.posterior import plot_posterior

        scales = dict(zip(self.spec.parameters.names, self.spec.parameters.scales, strict=True))
        return plot_posterior(self.draws, scales, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        first = self.draws[self.spec.parameters.names[0]]
        lines = [
            self.convergence(),
            f"The posterior of {self.name} on {self.study.data.task.name}, given the "
            f"{' and '.join(targets_of(self.spec))}: {first.shape[0]} chains of {first.shape[1]:,} "
            "draws. The group's rows are on the links' scales.",
        ]
        if signals := signals_in(self.spec):
            lines.append(
                f"The signals' likelihood has the power {signals[0].power:.2g}, which allows for "
                "their fitted weights and for slow or shared noise."
            )
        if absent := list(compress(self.subjects, np.isnan(first[0, 0]))):
            lines.append(f"Subject {listing(absent)} could not be fitted, and is left out.")
        effects = [self.effects] if self.spec.model.design.formulas else []
        return "\n".join(lines), [self.group, *effects]
