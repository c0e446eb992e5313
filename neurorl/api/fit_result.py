from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurorl.api.display import as_html
from neurorl.api.replay import replay_dataset
from neurorl.fitting.fitter import Plan
from neurorl.tasks.dataset import Dataset


@dataclass(frozen=True, repr=False)
class Fit:
    """`table` has each subject's parameters, and `signals` each subject's regression weights."""

    table: pd.DataFrame
    signals: pd.DataFrame
    plan: Plan
    data: Dataset
    events: dict[str, str]  # of each signal

    @property
    def name(self) -> str:
        return self.plan.model.learner.name + f":{self.plan.readout}" * bool(self.events)

    @property
    def free(self) -> list[str]:
        return list(self.plan.model.free)

    def _values(self) -> list[dict[str, float] | None]:
        rows = self.table[self.free].to_numpy()
        given = self.plan.model.given
        return [
            None if np.isnan(row).any() else given | dict(zip(self.free, row, strict=True))
            for row in rows
        ]

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Each subject's trials, replayed at its estimates."""
        return replay_dataset(self.data, self.plan.model.learner, self._values())

    @cached_property
    def params(self) -> Any:
        """The estimates as lmfit's `Parameters`: see `SubjectParameters`."""
        from neurorl.api.subject_parameters import SubjectParameters

        return SubjectParameters.of(self.table, self.plan.model)

    def plot(self, ax: Any = None) -> Any:
        """Each subject's estimates, with intervals of two standard errors."""
        from neurorl.plots.parameters import plot_parameters

        return plot_parameters({self.name: self.table}, self.free, ax=ax)

    def _heading(self) -> str:
        target = {"both": "choices and signals"}.get(self.plan.fit_to, self.plan.fit_to)
        return f"{self.name} on {self.data.task.name}, fitted to the {target} of each subject"

    def _shown(self) -> list[pd.DataFrame]:
        table = self.table.drop(columns=["aic", "converged", "n_starts", "n_agreeing"])
        return [table.dropna(axis=1, how="all"), *([self.signals] if self.events else [])]

    def __repr__(self) -> str:
        options = {"index": False, "na_rep": "", "float_format": "{:.4g}".format, "max_rows": 40}
        return "\n\n".join([self._heading(), *(x.to_string(**options) for x in self._shown())])

    def _repr_html_(self) -> str:
        return as_html(self._heading(), *self._shown())
