"""The tables and the report of `neurorl fit --posterior`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurorl.fitting.posterior import Posterior
from neurorl.fitting.predictive import can_yoke
from neurorl.io.spreadsheet import write_csv
from neurorl.plots.style import styled
from neurorl.report.page import render


def write_posteriors(posteriors: Sequence[Posterior], folder: Path) -> None:
    tables = {"posterior": {x.name: x.summary for x in posteriors}}
    tables["effects"] = {x.name: x.effects for x in posteriors if len(x.effects)}
    tables["checks"] = {
        x.name: x.check().rename(columns={"model": "predicted"})
        for x in posteriors
        if _can_check(x)
    }
    for name, by_model in tables.items():
        if by_model:
            table = pd.concat(by_model, names=["model"]).reset_index("model")
            write_csv(table, folder / f"{name}.csv")
    draws: dict[str, Any] = {f"{x.name}/{k}": v for x in posteriors for k, v in x.draws.items()}
    np.savez(folder / "draws.npz", subjects=[str(x) for x in posteriors[0].subjects], **draws)
    with styled():
        sections = [_section(x, tables["checks"].get(x.name)) for x in posteriors]
        page = render("posterior.html", sections=sections)
    (folder / "report.html").write_text(page, encoding="utf-8")


def _can_check(posterior: Posterior) -> bool:
    return can_yoke(posterior.study.data) and posterior.spec.model.learner.has_policy


def _section(posterior: Posterior, check: pd.DataFrame | None) -> dict[str, Any]:
    n = len(posterior.spec.parameters.names)
    figure = Figure((8.6, 2.0 * n))
    posterior.plot(figure.subplots(n, 3))
    return {"posterior": posterior, "figure": figure, "check": check}
