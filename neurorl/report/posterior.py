"""The tables and the report of `neurorl fit --posterior`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurorl.analysis.methods import methods_of_posterior
from neurorl.fitting.posterior import Posterior
from neurorl.fitting.predictive import can_yoke
from neurorl.io.spreadsheet import write_csv
from neurorl.plots.posterior import plot_chains, plot_subjects
from neurorl.plots.style import literal
from neurorl.report.page import Panel, write_page


def write_posteriors(
    posteriors: Sequence[Posterior], folder: Path, figures: str | None = None
) -> None:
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
    sections = [_section(x, tables["checks"].get(x.name)) for x in posteriors]
    write_page("posterior.html", folder, figures, sections=sections)


def _can_check(posterior: Posterior) -> bool:
    return can_yoke(posterior.study.data) and posterior.spec.model.learner.has_policy


def _section(posterior: Posterior, check: pd.DataFrame | None) -> dict[str, Any]:
    parameters, draws, estimates, chains = posterior.spec.parameters, posterior.draws, [], []
    effects = [effect.name for effect in posterior.spec.model.design.all_effects()]
    means = np.stack([draws[f"{name}_mean"].ravel() for name in parameters.names], axis=1)
    typical = np.quantile(parameters.natural(means), [0.5, 0.025, 0.975], axis=0).T
    for name, scale, numbers in zip(parameters.names, parameters.scales, typical, strict=True):
        panel = Panel(
            f"{posterior.name} {name}",
            partial(plot_subjects, draws[name], literal(name)),
            "Each subject's median, and 95% of its draws.",
            (4.2, 2.0),
        )
        if name not in effects:  # which have a table of their own
            estimates.append((name, *(f"{x:.3g}" for x in numbers), panel))
        for part in ("mean", "SD"):
            label = f"{part} of {literal(name)} ({scale} scale)"
            draw = partial(plot_chains, draws[f"{name}_{part.lower()}"], label)
            chains.append(Panel(f"{posterior.name} {name} {part}", draw, size=(2.0, 1.7)))
    return {
        "posterior": posterior,
        "estimates": estimates,
        "chains": chains,
        "check": check,
        "methods": methods_of_posterior(posterior),
    }
