"""The tables and the report of `neurorl fit`."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from neurorl._checks import Label
from neurorl.analysis.analyse import Analysis
from neurorl.analysis.comparison import for_reading
from neurorl.fitting.fit import Fit, model_name
from neurorl.fitting.predictive import can_yoke
from neurorl.fitting.safeguards import HABITS
from neurorl.io.spreadsheet import write_csv
from neurorl.plots.behaviour import plot_learning, plot_stays
from neurorl.plots.comparison import height_for
from neurorl.plots.conclusions import plot_expectation, plot_leads
from neurorl.plots.parameters import plot_parameters
from neurorl.plots.style import literal, styled
from neurorl.plots.traces import plot_calibration, plot_trace
from neurorl.report.page import render

_WIDTH, _TRIALS_SHOWN, _ROWS_SHOWN = 8.6, 120, 300
_MOST_STEPS = 5_000_000  # beyond this, steps.csv holds the leading models alone
_STEPS_SIMULATED = 300_000


class Outputs(NamedTuple):
    """What is written only on request."""

    steps: bool = False
    figures: str | None = None  # the format in which each figure is also saved


def write_analysis(result: Analysis, folder: Path, outputs: Outputs, synthetic: str = "") -> None:
    """`synthetic` says how the data were made, if they were."""
    tables = {"conclusions": result.conclusions.map(_as_cell)}
    tables |= {"parameters": result.parameters, "scores": result.scores}
    tables |= {"signals": result.signals} if result.study.is_recorded else {}
    tables |= {"effects": result.effects} if len(result.effects) else {}
    if result.study.signals and result.study.options.covariates:
        weights = {name: fit.covariates for name, fit in result.fits.items() if fit.readout}
        tables["covariates"] = pd.concat(weights, names=["model"]).reset_index("model")
    for name, table in (tables | result.comparison.tables()).items():
        write_csv(table, folder / f"{name}.csv")
    if outputs.steps:
        write_csv(_steps(result), folder / "steps.csv")
    data, findings = result.study.data, result.findings()

    def saved(figure: Figure, name: str) -> Figure:
        if outputs.figures:
            stem = re.sub(r"[^\w-]+", "_", name)[:80]
            figure.savefig(folder / f"figure_{next(numbers):02}_{stem}.{outputs.figures}")
        return figure

    numbers = itertools.count(1)
    with styled():
        page = render(
            "analysis.html",
            saved=saved,
            shown={str(x): _conclusion(result, x) for x in result.comparison.answers},
            result=result,
            synthetic=synthetic,
            findings=findings,
            answers=_answers(result),
            data=data,
            n_sessions=len(set(data.session)),
            targets=[_target(result, x) for x in findings if x in result.comparison.merged],
            parameters=[_parameters(result, name) for name in result.study.models],
            traces=[_trace(result, x) for x in result.study.signals if x in findings],
            behaviour=_behaviour(result),
        )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _as_cell(value: object) -> object:
    return "; ".join(map(str, value)) if isinstance(value, list) else value


def _steps(result: Analysis) -> Iterator[pd.DataFrame]:
    data, fits = result.study.data, list(result.fits.values())
    if data.tape.n_steps * len(fits) > _MOST_STEPS:
        fits = list(dict.fromkeys(map(result.best, result.comparison.answers)))
    extras = [name for fit in fits for name in fit.output_names()]
    for fit in fits:
        steps = fit.replay()  # too large to keep
        shared = [name for name in steps.columns if name not in extras]
        steps.insert(0, "model", fit.name)
        yield steps.reindex(columns=["model", *shared, *dict.fromkeys(extras)])


def _answers(result: Analysis) -> pd.DataFrame:
    headings = {
        "target": "Target",
        "rpe": "Subtracts an expectation",
        "learns": "Learns",
        "best": "Best",
        "alpha": "Learning rate",
        "scope": "Holds for",
    }
    return (
        result.conclusions[list(headings)]
        .map(_as_cell)
        .fillna({"rpe": ""})
        .rename(columns=headings)
    )


def _conclusion(result: Analysis, target: Label) -> Figure:
    leads, is_signal = result.leads(target), target in result.study.signals
    figure = Figure((_WIDTH if is_signal else _WIDTH / 2, max(2.4, height_for(leads.shape[1]))))
    if is_signal:
        plot_expectation(result.responses(str(target)), ax=figure.add_subplot(1, 2, 1))
    plot_leads(leads, ax=figure.add_subplot(1, 2, 2) if is_signal else figure.add_subplot())
    return figure


def _target(result: Analysis, target: str) -> dict[str, Any]:
    comparison = result.comparison
    figure = Figure((_WIDTH * 0.8, height_for(len(comparison.merged[target]))))
    comparison.plot(target, ax=(ax := figure.subplots()))
    ax.set_title("", loc="left")
    overview, pairs = (
        table[table["target"] == target].drop(columns="target")
        for table in (comparison.overview(), comparison.pairs)
    )
    r2 = result.scores[result.scores["target"] == target].groupby("model")["r2"].mean()
    return {
        "name": target,
        "figure": figure,
        "overview": overview.assign(r2=overview["name"].map(r2)).dropna(axis=1, how="all"),
        "pairs": for_reading(pairs),
    }


def _parameters(result: Analysis, name: str) -> dict[str, Any]:
    fits = {fit.readout or "choices": fit for fit in result.fits.values() if fit.learner == name}
    free = [x for x in next(iter(fits.values())).free if x not in HABITS]
    tables = {k: fit.table for k, fit in fits.items()}
    figure, n_rows = None, -(-len(free) // 3)
    if free:
        figure = Figure((min(len(free), 3) * _WIDTH / 3, 2.3 * n_rows))
        panels = [figure.add_subplot(n_rows, min(len(free), 3), k + 1) for k in range(len(free))]
        plot_parameters(tables, free, ax=panels)
    table = result.parameters[lambda x: x["model"].isin([fit.name for fit in fits.values()])]
    table = table.drop(columns=["aic", "bic", "converged", "n_starts", "n_agreeing"])
    return {
        "name": name,
        "figure": figure,
        "table": table.dropna(axis=1, how="all").head(_ROWS_SHOWN),
    }


def _typical_subject(fit: Fit, signal: str) -> Any:
    rows = fit.signals[fit.signals["signal"] == signal].dropna(subset="r2").sort_values("r2")
    labels = fit.study.units.labels(rows) if fit.study.units else rows["subject"]
    return labels.iloc[len(rows) // 2]


def _trace(result: Analysis, signal: str) -> dict[str, Any]:
    best = result.best(signal)
    fit = result.fits.get(model_name(best.learner, "rpe"), best)
    traces, subject = fit.traces(signal), _typical_subject(fit, signal)
    own = traces[traces["subject"] == subject]
    session = own["session"].iloc[0]
    figure = Figure((_WIDTH, 2.6))
    left, right = figure.subplots(1, 2, width_ratios=(2.6, 1))
    plot_trace(own[own["session"] == session].head(_TRIALS_SHOWN), ax=left)
    left.set_title(literal(f"Animal {subject}, session {session}"))
    plot_calibration(traces, ax=right).set_title("All animals")
    weights = result.signals[lambda x: x["signal"] == signal]
    medians = weights.groupby("model", sort=False)[
        ["reward_weight", "prediction_weight", "r2"]
    ].median()
    return {"name": signal, "model": fit.name, "figure": figure, "weights": medians.reset_index()}


def _behaviour(result: Analysis) -> dict[str, Any] | None:
    data = result.study.data
    if "choices" not in result.comparison.merged or not can_yoke(data):
        return None
    fit, figure = result.best("choices"), Figure((_WIDTH, 2.8))
    check = fit.check(n_repeats=min(max(_STEPS_SIMULATED // data.tape.n_steps, 1), 5))
    left, right = figure.subplots(1, 2)
    plot_stays(check, ax=left)
    plot_learning(check, ax=right)
    return {"model": fit.name, "figure": figure}
