"""A comparison's tables and report."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from neurorl import evaluation
from neurorl._checks import Seed
from neurorl.analysis.comparison import Comparison, for_reading
from neurorl.evaluation.percentiles import MAX_MOVES
from neurorl.io.spreadsheet import write_csv
from neurorl.plots import comparison as plots
from neurorl.plots.curves import plot_curves, plot_profiles
from neurorl.plots.style import styled
from neurorl.report.page import render

MOST_PANELS = 16  # tasks that get a figure of their own
MOST_ROWS = 300
_MOST_BARS = 21
_PERCENTILE_RUNS = 100  # with fewer, PBP's intervals say nothing


class Section(NamedTuple):
    heading: str
    text: str = ""
    figures: Sequence[Figure] = ()
    table: pd.DataFrame | None = None


def write_comparison(
    result: Comparison,
    folder: Path,
    *,
    title: str = "Comparison",
    sections: Sequence[Section] = (),
    latex: str = "",
    rng: Seed = 0,
) -> None:
    """Write the tables, as CSV, Markdown and LaTeX, and `report.html` with any further `sections`.

    `folder` must exist: take it from `io.output.results_folder`. `latex` replaces its own tables.
    """
    tables = result.tables() | _further_tables(result, rng)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    with styled():
        own = (
            _across_tasks(result, tables) if result.improvement is not None else _by_target(result)
        )
        page = render(
            "comparison.html",
            title=title,
            result=result,
            sections=[*own, *_training(result, tables), _pairs(result), *sections],
            most_rows=MOST_ROWS,
        )
    texts = {
        "tables.md": result.to_markdown(),
        "tables.tex": latex or result.to_latex(),
        "report.html": page,
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _further_tables(result: Comparison, rng: Seed) -> dict[str, pd.DataFrame]:
    scores, options, tables = result.scores, result.options, {}
    n_names, n_tasks = len(scores.names), len(scores.groups)
    if result.improvement is not None:
        keywords: dict[str, Any] = {"interval": options.interval, "confidence": 1 - options.alpha}
        tables["profiles"] = evaluation.performance_profile(scores, rng=rng, **keywords)
        fewest = min(len(x) for runs in scores.values.values() for x in runs.values())
        if n_names > 1 and fewest >= _PERCENTILE_RUNS and n_names**3 * n_tasks**2 <= MAX_MOVES / 30:
            # The figure shows how wide the intervals are.
            with warnings.catch_warnings(action="ignore", category=evaluation.EvaluationWarning):
                tables["percentiles"] = evaluation.performance_percentiles(
                    scores, confidence=1 - options.alpha
                )
    if scores.curves:
        tables["curves"] = evaluation.learning_curves(scores)
        if n_names > 1 and not scores.paired:
            tables["curve_tests"] = evaluation.curve_tests(scores, alpha=options.alpha, rng=rng)
    return tables


def _figure(height: float, *panels: Callable[..., Any], width: float = 6.5) -> Figure:
    figure = Figure((width, height))
    for draw, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(ax=ax)
    return figure


def _by_target(result: Comparison) -> list[Section]:
    unit, figures = result.scores.keys.unit, []
    for target in result.scores.groups[:MOST_PANELS]:
        panels: list[Callable[..., Any]] = [partial(result.plot, target)]
        if result.selection is not None and len(result.merged[target]) > 1:
            panels.append(partial(plots.plot_selection, result.selection, target))
        height = plots.height_for(len(result.merged[target])) + 0.3
        figures.append(_figure(height, *panels, width=3.5 + 3 * len(panels)))
    text = f"Means with their intervals. Each grey point is one {unit}."
    if result.selection is None:
        return [Section("Scores", text, figures, result.overview())]
    text += (
        " Lines join a subject's scores. The tests are on those paired differences, so models "
        "whose intervals overlap can still differ."
    )
    selection = (
        "Allowing that subjects may follow different models: each model's expected frequency, and "
        "the probability that it is the most frequent (exceedance), protected against the risk "
        "that all are equally so. Scores, times n, count as log evidence, under a flat prior."
    )
    return [
        Section("Scores", text, figures, result.overview()),
        Section(
            "Model selection", selection, table=result.selection.drop(columns=["alpha", "prior"])
        ),
    ]


def _across_tasks(result: Comparison, tables: dict[str, pd.DataFrame]) -> list[Section]:
    order, improvement = result.ranking(), tables["improvement"]
    height = plots.height_for(len(order))
    gaps = result.summary.query("statistic == 'optimality_gap'")["estimate"]
    informative = [x for x in plots.STATISTIC_NAMES if x != "optimality_gap" or gaps.any()]
    panels = [partial(plots.plot_intervals, result.summary, x, order=order) for x in informative]
    aggregates = _figure(height, *panels, width=9.5)
    for ax in aggregates.axes[1:]:
        ax.tick_params(labelleft=False)
    sections = []
    if len(improvement):
        shown = improvement
        if len(shown) > _MOST_BARS:
            shown = shown[(shown["a"] == order[0]) | (shown["b"] == order[0])]
        sections.append(
            Section(
                "Probability of improvement",
                "The chance that a run of one algorithm beats a run of another on a random task. "
                "The verdict rests on it, since it does not depend on the scale of any task.",
                [_figure(plots.height_for(len(shown)), partial(plots.plot_improvement, shown))],
                for_reading(improvement),
            )
        )
    sections += [
        Section(
            "Aggregates",
            "These pool the tasks, so they need scores on one scale. A lower gap is better.",
            [aggregates],
            result.overview(),
        ),
        Section(
            "Performance profiles",
            "The share of runs above each score, with pointwise bands.",
            [_figure(3.4, partial(plot_profiles, tables["profiles"]))],
        ),
    ]
    if "percentiles" in tables:
        sections.append(
            Section(
                "Performance percentiles",
                "The game-weighted aggregate of Jordan et al. (2020). Its PBP intervals hold for "
                "all algorithms at once, taking each task's observed range as its bounds.",
                [_figure(height, partial(plots.plot_intervals, tables["percentiles"]))],
                tables["percentiles"],
            )
        )
    return sections


def _training(result: Comparison, tables: dict[str, pd.DataFrame]) -> list[Section]:
    tasks = list(result.scores.curves)
    draw = partial(plot_curves, result.scores, tests=tables.get("curve_tests"))
    text = "Means, over the 10-90% band of runs, or over every run where there are fewer than ten."
    if "curve_tests" in tables:
        text += " Bars mark significant stretches, adjusted for all of a task's steps and pairs."
    if tasks[MOST_PANELS:]:
        text += f" These are the first {MOST_PANELS} of {len(tasks)} tasks; curves.csv has all."
    figures = [_figure(3.6, partial(draw, task), width=7.5) for task in tasks[:MOST_PANELS]]
    return [Section("Learning curves", text, figures)] if tasks else []


def _pairs(result: Comparison) -> Section:
    group = result.scores.keys.group
    text = f"Differences are a − b. P-values are adjusted within each {group}; intervals are not."
    return Section(f"Tests on each {group}", text, table=for_reading(result.pairs))
