"""A comparison's tables and report."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from neurorl import evaluation
from neurorl._checks import Label, Seed
from neurorl.analysis.comparison import Comparison, for_reading
from neurorl.analysis.summaries import paired_leads
from neurorl.evaluation.percentiles import MAX_MOVES
from neurorl.io.spreadsheet import write_csv
from neurorl.plots import comparison as plots
from neurorl.plots.conclusions import plot_leads
from neurorl.plots.curves import plot_curves, plot_profiles
from neurorl.report.page import Panel, write_page

MOST_PANELS = 16  # tasks that get a figure of their own
MOST_ROWS = 300
_MOST_BARS = 21
_WITH_LEGEND = 5.6, 3.1  # inches
_PERCENTILE_RUNS = 100  # with fewer, PBP's intervals say nothing


class Section(NamedTuple):
    heading: str
    text: str = ""
    panels: Sequence[Panel] = ()
    table: pd.DataFrame | None = None
    is_folded: bool = False  # as a long table is anyway


def write_comparison(
    result: Comparison,
    folder: Path,
    *,
    title: str = "Comparison",
    sections: Sequence[Section] = (),
    latex: str = "",
    rng: Seed = 0,
    figures: str | None = None,
) -> None:
    """Write the tables, as CSV, Markdown and LaTeX, and `report.html` with any further `sections`.

    `folder` must exist: take it from `io.output.results_folder`. `latex` replaces its own tables.
    """
    tables = result.tables() | _further_tables(result, rng)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    (folder / "tables.md").write_text(result.to_markdown(), encoding="utf-8")
    (folder / "tables.tex").write_text(latex or result.to_latex(), encoding="utf-8")
    is_across = result.improvement is not None
    own = _across_tasks(result, tables) if is_across else _by_target(result)
    write_page(
        "comparison.html",
        folder,
        figures,
        title=title,
        result=result,
        conclusions=_over_tasks(result) if is_across else _on_each_target(result),
        sections=[*own, *_training(result, tables), _pairs(result), *sections],
        most_rows=MOST_ROWS,
    )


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


def _over_tasks(result: Comparison) -> list[tuple[list[str], Panel | None]]:
    """The verdict's paragraphs, beside the probabilities that it rests on."""
    shown, best = result.tables()["improvement"], result.ranking()[0]
    if len(shown) > _MOST_BARS:
        shown = shown[(shown["a"] == best) | (shown["b"] == best)]
    draw, size = partial(plots.plot_improvement, shown), (4.6, plots.height_for(len(shown)))
    caption = "The chance that a run of one beats a run of the other, on a random task."
    return [(result.findings(), Panel("improvement", draw, caption, size) if len(shown) else None)]


def _on_each_target(result: Comparison) -> list[tuple[list[str], Panel | None]]:
    conclusions: list[tuple[list[str], Panel | None]] = []
    for k, (target, text) in enumerate(zip(result.scores.groups, result.findings(), strict=True)):
        conclusions.append(([text], _evidence(result, target) if k < MOST_PANELS else None))
    return conclusions


def _evidence(result: Comparison, target: Label) -> Panel:
    """Paired scores are tested by their differences, so those are what is drawn."""
    first, *others = result.ranking(target)
    if not (result.scores.paired and others):
        return _scores(result, target)
    if target in result.answers:
        leads = paired_leads(result.scores.table, target, result.answers[target].left_out)
    else:
        scores = pd.DataFrame(result.scores.values[target])
        leads = scores[others].rsub(scores[first], axis=0).rename_axis(columns=first)
    return Panel(
        f"leads {target}",
        partial(plot_leads, leads),
        f"Each point is one {result.scores.keys.unit}. Bars are 95% intervals of the mean.",
        (4.6, plots.height_for(leads.shape[1]) + 0.3),
    )


def _scores(result: Comparison, target: Label) -> Panel:
    caption = f"Means with their intervals. Each point is one {result.scores.keys.unit}."
    size = 4.6, plots.height_for(len(result.merged[target])) + 0.3
    return Panel(f"scores {target}", partial(result.plot, target), caption, size)


def _by_target(result: Comparison) -> list[Section]:
    if result.selection is None:
        return [Section("Scores", table=result.overview())]
    targets = result.scores.groups[:MOST_PANELS]
    text = (
        "Lines join a subject's scores. The tests are on the paired differences above, so models "
        "whose intervals overlap here can still differ."
    )
    frequencies = [
        Panel(
            f"selection {target}",
            partial(plots.plot_selection, result.selection, target),
            result.scores.title(target),
            _scores(result, target).size,
        )
        for target in targets
        if len(result.merged[target]) > 1
    ]
    selection = (
        "Allowing that subjects may follow different models: each model's expected frequency, and "
        "the probability that it is the most frequent (exceedance), protected against the risk "
        "that all are equally so. Scores, times n, count as log evidence, under a flat prior."
    )
    return [
        Section("Scores", text, [_scores(result, x) for x in targets], result.overview()),
        Section(
            "Model selection",
            selection,
            frequencies,
            result.selection.drop(columns=["alpha", "prior"]),
        ),
    ]


def _across_tasks(result: Comparison, tables: dict[str, pd.DataFrame]) -> list[Section]:
    order = result.ranking()
    size = 4.2, plots.height_for(len(order))
    gaps = result.summary.query("statistic == 'optimality_gap'")["estimate"]
    aggregates = [
        Panel(name, partial(plots.plot_intervals, result.summary, name, order=order), size=size)
        for name in plots.STATISTIC_NAMES
        if name != "optimality_gap" or gaps.any()
    ]
    sections = [
        Section(
            "Probability of improvement",
            "The verdict rests on it, since it does not depend on the scale of any task.",
            table=for_reading(tables["improvement"]),
            is_folded=True,
        ),
        Section(
            "Aggregates",
            "These pool the tasks, so they need scores on one scale. A lower gap is better.",
            aggregates,
            result.overview(),
        ),
        Section(
            "Performance profiles",
            "The share of runs above each score, with pointwise bands.",
            [Panel("profiles", partial(plot_profiles, tables["profiles"]), size=_WITH_LEGEND)],
        ),
    ]
    if "percentiles" in tables:
        sections.append(
            Section(
                "Performance percentiles",
                "The game-weighted aggregate of Jordan et al. (2020). Its PBP intervals hold for "
                "all algorithms at once, taking each task's observed range as its bounds.",
                [
                    Panel(
                        "percentiles",
                        partial(plots.plot_intervals, tables["percentiles"]),
                        size=size,
                    )
                ],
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
    panels = [
        Panel(f"curves {task}", partial(draw, task), size=_WITH_LEGEND)
        for task in tasks[:MOST_PANELS]
    ]
    return [Section("Learning curves", text, panels)] if tasks else []


def _pairs(result: Comparison) -> Section:
    group = result.scores.keys.group
    text = f"Differences are a − b. P-values are adjusted within each {group}; intervals are not."
    return Section(f"Tests on each {group}", text, table=for_reading(result.pairs), is_folded=True)
