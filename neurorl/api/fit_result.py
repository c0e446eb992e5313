from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurorl.api.display import FEW_ROWS, Shown
from neurorl.api.replay import replay_dataset
from neurorl.engine.agent import Agent
from neurorl.fitting.behaviour import behaviour
from neurorl.fitting.fitter import Fitter
from neurorl.fitting.hierarchy import Hierarchy
from neurorl.fitting.plan import Plan
from neurorl.fitting.predictive import can_yoke, play_own_sessions
from neurorl.fitting.subjects import Subject
from neurorl.schema.messages import require_count, require_known
from neurorl.tasks.dataset import Dataset, make_dataset


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Shown):
    """`table` has each subject's parameters, and `signals` each subject's regression weights."""

    name: str
    table: pd.DataFrame
    signals: pd.DataFrame
    plan: Plan
    data: Dataset
    subjects: list[Subject]
    events: dict[str, str]  # of each signal
    hierarchy: Hierarchy | None = None
    _most_printed = FEW_ROWS

    @property
    def free(self) -> list[str]:
        return list(self.plan.model.free)

    def output_names(self) -> list[str]:
        """The columns of `steps` that come from the learner."""
        return [*Agent(self.plan.model, fitting=True).output_names, "log_p"]

    def values(self) -> list[dict[str, float] | None]:
        """Each subject's parameters, or None where the fit failed."""
        rows = self._by_subject()[self.free].to_numpy()
        given = self.plan.model.given
        return [
            None if np.isnan(row).any() else given | dict(zip(self.free, row, strict=True))
            for row in rows
        ]

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Each subject's trials, replayed at its estimates."""
        return replay_dataset(self.data, self.plan.model.learner, self.values())

    @property
    def params(self) -> Any:
        """The estimates as lmfit's `Parameters`; with several subjects, {subject: Parameters}."""
        import lmfit

        found = {subject: lmfit.Parameters() for subject in self.data.subjects}
        for subject, row in self._by_subject().iterrows():
            for name, declared in self.plan.model.parameters.items():
                if name in row:
                    found[subject].add(name, row[name], name in self.free, *declared.valid)
                    error = row[f"{name}_se"]
                    found[subject][name].stderr = None if np.isnan(error) else error
        return found if len(found) > 1 else found[self.data.subjects[0]]

    def _by_subject(self) -> pd.DataFrame:
        """In the order of the data, even if `table` has been sorted since."""
        return self.table.set_index("subject").reindex(self.data.subjects)

    def _group(self) -> Hierarchy:
        if self.hierarchy is None:
            raise ValueError("Only a fit with hierarchical=True has a group and evidence.")
        return self.hierarchy

    @property
    def group(self) -> pd.DataFrame:
        """Each parameter's `mean` and `sd` over subjects on its `scale`; and in its own units the
        `median`, with the range from `low` to `high` that holds 95% of subjects."""
        return self._group().table(self.free)

    @property
    def evidence(self) -> pd.DataFrame:
        """Each subject's log evidence, its parameters integrated out, for `model_selection`."""
        subjects = self._by_subject().index[self._group().used]
        scores = self._group().log_evidence
        return pd.DataFrame({"model": self.name, "subject": subjects, "score": scores})

    def traces(self, signal: str) -> pd.DataFrame:
        """A signal's `response` and the `fitted` readout, with the nuisance terms removed."""
        k = list(self.events).index(require_known("signal", signal, self.events))
        fitter, parts = Fitter(self.plan), []
        for subject, values in zip(
            self.subjects, self._by_subject()[self.free].to_numpy(), strict=True
        ):
            own = subject.signals.one(k).in_own_units()
            if len(own.step) and not np.isnan(values).any():
                fitter.run(subject, values, subject.counted)
                response, fitted = fitter.design(own).partial_fit()
                keys = self.data.table[["subject", "session", "trial"]].iloc[
                    subject.tape.row[own.step]
                ]
                parts.append(keys.assign(response=response, fitted=fitted))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def simulate(self, rng: Any = None) -> pd.DataFrame:
        """Synthetic trials, in which the model plays each subject's own sessions by itself.

        The odds that the subject faced need not be known: see `tasks.yoked`. To play a task of
        your choosing instead, call `simulate(task, learner, fit.table)`.
        """
        learner = self.plan.model.learner
        if not (can_yoke(self.data) and learner.has_policy):
            raise ValueError(
                "This needs choices, a learner with a policy, and a tabular task with a row for "
                "each trial. Call simulate(task, learner, fit.table) instead."
            )
        return play_own_sessions(self.data, learner, self.values(), rng)

    def check(self, n_repeats: int = 5, rng: Any = 0) -> pd.DataFrame:
        """Stay probabilities and learning curves of the `animals`, and of the simulated `model`."""
        keys = ["subject", "measure", "condition"]
        streams = np.random.default_rng(rng).spawn(
            require_count("n_repeats", n_repeats, most=10_000)
        )
        made = [behaviour(make_dataset(self.simulate(x), self.data.task)) for x in streams]
        model = pd.concat(made).groupby(keys, sort=False)["value"].mean().rename("model")
        return behaviour(self.data).rename(columns={"value": "animals"}).join(model, on=keys)

    def plot(self, ax: Any = None) -> Any:
        """Each subject's estimates, with intervals of two standard errors."""
        from neurorl.plots.parameters import plot_parameters

        return plot_parameters({self.name: self.table}, self.free, ax=ax)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        target = {"both": "choices and signals"}.get(self.plan.fit_to, self.plan.fit_to)
        heading = f"{self.name} on {self.data.task.name}, fitted to the {target} of each subject"
        table = self.table.drop(columns=["aic", "converged", "n_starts", "n_agreeing"])
        signals = [self.signals] if self.events else []
        group = [] if self.hierarchy is None else [self.group]
        return heading, [table.dropna(axis=1, how="all"), *signals, *group]
