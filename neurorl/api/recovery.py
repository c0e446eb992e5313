from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurorl.api.display import Shown


@dataclass(frozen=True, repr=False)
class Recovery(Shown):
    """`parameters` has every true value with its estimate. A row of `confusion` gives the share of
    one learner's data sets in which each learner ranked first; ties share the place."""

    parameters: pd.DataFrame
    confusion: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """`coverage` is of ± 1.96 standard errors, among the `n_with_se` that have one."""
        groups = self.parameters.groupby(["learner", "parameter"], sort=False)
        return groups.apply(_summarise).astype({"n_with_se": int}).reset_index()

    def plot(self) -> Any:
        """Each parameter's estimates against its true values, then the confusion matrix."""
        import matplotlib.pyplot as plt

        from neurorl.plots.recovery import plot_confusion, plot_recovered
        from neurorl.plots.style import styled

        groups = [rows for _, rows in self.parameters.groupby(["learner", "parameter"], sort=False)]
        n_columns, n_rows = min(len(groups) + 1, 4), len(groups) // 4 + 1
        with styled():
            figure = plt.figure(figsize=(2.7 * n_columns, 2.7 * n_rows))
            panels = [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(len(groups) + 1)]
            for rows, ax in zip(groups, panels, strict=False):
                plot_recovered(rows, ax=ax)
            plot_confusion(self.confusion, ax=panels[-1])
        return np.array(panels)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return "Recovery from synthetic data", [self.summary, self.confusion.reset_index()]


def _summarise(rows: pd.DataFrame) -> pd.Series:
    error, varies = rows["estimate"] - rows["true"], rows[["true", "estimate"]].nunique().min() > 1
    return pd.Series(
        {
            "correlation": rows["true"].corr(rows["estimate"]) if varies else np.nan,
            "bias": error.mean(),
            "rmse": np.sqrt((error**2).mean()),
            "coverage": (error.abs() <= 1.96 * rows["se"])[rows["se"].notna()].mean(),
            "n_with_se": rows["se"].count(),
        }
    )
