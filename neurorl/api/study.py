"""A table, its learners and their options, checked once for any number of fits."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl.api import arguments
from neurorl.api.cautions import pass_on_cautions
from neurorl.api.fit_result import Fit
from neurorl.fitting.group import fit_group
from neurorl.fitting.held_out import CHOICES, Contest
from neurorl.fitting.hierarchy import fit_hierarchy
from neurorl.fitting.plan import Plan
from neurorl.fitting.subjects import Subject, split_subjects
from neurorl.fitting.tables import parameter_table, signal_table
from neurorl.schema.messages import as_names, listing, require_count, require_known
from neurorl.tasks.dataset import make_dataset

LEARNERS = ("sarsa", "q_learning", "actor_critic")
READOUTS = ("rpe", "value", "mixture")


MAX_FOLDS = 10_000


class Study:
    """The options are described in `fit`."""

    def __init__(
        self,
        trials: pd.DataFrame,
        learners: Any,
        *,
        task: tasks.TaskLike = "bandit",
        free: Sequence[str] = (),
        fixed: Mapping[str, Any] | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        priors: Mapping[str, Any] | None = None,
        signals: Mapping[str, str] | None = None,
        fit_to: str = "both",
        sign: str = "positive",
        covariates: Sequence[str] = (),
        scored: str | None = None,
        carry_over: bool = False,
        n_starts: int | None = None,
        n_jobs: int | None = None,
        rng: Any = 0,
        **unknown: Any,
    ) -> None:
        for option in unknown:
            require_known("option", option, list(inspect.signature(Study).parameters)[2:-1])
        rules = arguments.named_learners(learners)
        self.signals = arguments.check_signals(signals, fit_to)
        self.fit_to, self.sign, self.n_jobs = fit_to, sign, n_jobs
        self.data = data = make_dataset(trials, tasks.task(task), carry_over, scored)
        self.subjects = split_subjects(data, self.signals, as_names(covariates))
        free, fixed, bounds = arguments.split_lmfit_parameters(free, fixed, bounds)
        options = {"free": free, "fixed": fixed, "bounds": bounds, "priors": priors}
        shares = arguments.share_out(rules, data.task, **options)
        # One seed for all, so that models which make the same predictions get the same scores.
        seed = np.random.default_rng(rng).integers(2**63)
        self.plans = {}
        for name, rule in rules.items():
            self.plans[name] = Plan.of(rule, data.task, **shares[name], n_starts=n_starts, rng=seed)
            pass_on_cautions(rule, data.task, data.tapes())

    def plan(self, name: str, readout: str | None, fit_to: str | None = None) -> Plan:
        """Without a readout, the plan for the choices alone."""
        target = (fit_to or self.fit_to) if readout else CHOICES
        return self.plans[name].aimed_at(target, readout or "rpe", self.sign, self.data.has_choices)

    def choosers(self) -> list[str]:
        """The learners that are fitted to the choices alone. Without signals, all must be."""
        return [
            name
            for name, plan in self.plans.items()
            if not self.signals or (plan.model.learner.has_policy and self.data.has_choices)
        ]

    def fit(
        self, name: str, readout: str | None, fit_to: str | None = None, hierarchical: bool = False
    ) -> Fit:
        plan, signals = self.plan(name, readout, fit_to), self.signals if readout else {}
        subjects = (
            self.subjects
            if readout
            else [Subject(x.label, x.tape, x.counted) for x in self.subjects]
        )
        fits, hierarchy = (
            fit_hierarchy(plan, subjects, self.n_jobs)
            if hierarchical
            else (fit_group(plan, subjects, self.n_jobs), None)
        )
        table = parameter_table(plan, list(signals), subjects, fits)
        if hierarchy is not None:
            table.loc[hierarchy.used, "log_evidence"] = hierarchy.log_evidence
        weights = signal_table(list(signals), subjects, fits)
        label = f"{name}:{readout}" if readout else name
        return Fit(label, table, weights, plan, self.data, subjects, signals, hierarchy)

    def contest(
        self, on_choices: dict[str, Plan], on_signals: dict[str, Plan], **options: Any
    ) -> pd.DataFrame:
        offered = self.data.task.available()
        contest = Contest(on_choices, on_signals, list(self.signals), offered, **options)
        return contest.scores(self.data, self.subjects, self.n_jobs)

    def cross_validate(self, readouts: str | Sequence[str], n_folds: int = 5) -> pd.DataFrame:
        kinds = as_names(readouts) if self.signals else []
        if self.signals and not kinds:
            raise ValueError("Name at least one readout.")
        on_choices = {name: self.plan(name, None) for name in self.choosers()}
        on_signals = {
            f"{name}:{kind}": self.plan(name, kind) for name in self.plans for kind in kinds
        }
        scores = self.contest(
            on_choices, on_signals, n_folds=require_count("n_folds", n_folds, 2, MAX_FOLDS)
        )
        if scores.empty:
            raise ValueError("No subject has enough scored trials to hold some of them out.")
        for target in [CHOICES] * bool(on_choices) + list(self.signals):
            present = set(scores.loc[scores["target"] == target, "subject"])
            if absent := [label for label in self.data.subjects if label not in present]:
                message = (
                    f"There is too little to score on {target!r} for subject {listing(absent)}."
                )
                warnings.warn(message, stacklevel=3)
        return scores
