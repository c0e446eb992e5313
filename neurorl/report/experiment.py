"""An experiment's tables and report: the comparison's, with how the scores came about."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from neurorl._checks import counted
from neurorl.analysis.experiment import ExperimentResult
from neurorl.experiments.config import ExperimentConfig
from neurorl.io.spreadsheet import write_csv
from neurorl.plots import experiments as plots
from neurorl.plots.comparison import height_for
from neurorl.report.comparison import MOST_PANELS, Section, write_comparison
from neurorl.report.page import Panel
from neurorl.report.paper import paper_tables


def write_experiment(
    result: ExperimentResult, folder: Path, title: str = "Experiment", figures: str | None = None
) -> None:
    """Write every table as CSV, and `report.html`, into a folder that exists."""
    config = result.experiment.config
    for name, table in result.tables().items():
        write_csv(table, folder / f"{name}.csv")
    write_csv(result.curves, folder / "run_curves.csv")
    sections = [Section("Mean returns", _protocol(config), table=result.overview())]
    sections += _optional_sections(result)
    text = "Everything that each learner was run with. A value is empty where each run had its own."
    sections.append(Section("Settings", text, table=result.settings.fillna({"value": ""})))
    comparison = result.comparison
    if config.unit == "episodes" and config.points > 1:
        comparison = replace(
            comparison, notes=[*comparison.notes, "On the curves, a step is one episode."]
        )
    write_comparison(
        comparison,
        folder,
        title=config.title or title,
        sections=sections,
        latex=paper_tables(result),
        rng=config.seed,
        figures=figures,
    )


def _protocol(config: ExperimentConfig) -> str:
    policy = "its greedy policy" if config.evaluation.policy == "greedy" else "its own policy"
    text = f"Each run has a budget in {config.unit}. Training is the mean return of its episodes. "
    if config.evaluation.measure == "rpe":
        text += (
            "Evaluation is minus the root mean square prediction error of a copy of the learner, "
            f"over {config.evaluation.episodes} further episodes. "
        )
    elif config.evaluation.episodes:
        text += (
            f"Evaluation is that of {counted(config.evaluation.episodes, 'further episode')}, in "
            f"which a frozen copy of the learner follows {policy}. "
        )
    return text + f"The score and the curves are those of {config.score}."


def _panels(
    name: str, draw: Callable[..., Any], cases: Iterable[Any], height: float = 3.0
) -> list[Panel]:
    return [
        Panel(" ".join(map(str, [name, *case])), partial(draw, *case), size=(4.6, height))
        for case in islice(cases, MOST_PANELS)
    ]


def _cases(table: pd.DataFrame, *columns: str) -> Iterable[Any]:
    return table[list(columns)].drop_duplicates().itertuples(index=False)


def _optional_sections(result: ExperimentResult) -> list[Section]:
    tuning, sections = result.experiment.config.tuning, []
    if result.adastop is not None:
        text = "Whether a is larger or smaller than b. The tasks share the chance of a false claim."
        sections.append(Section("AdaStop", text, table=result.adastop))
    if tuning and result.tuning is not None:
        budget = f"{tuning.seconds:g} seconds" if tuning.seconds else f"{tuning.trials} trials"
        text = (
            f"Each learner with a range had {budget} of {tuning.method} search on "
            f"each task, with {tuning.runs} runs a trial. The scores above are from other seeds."
        )
        draw = partial(plots.plot_tuning, result.tuning)
        height = result.tuning["algorithm"].nunique()
        panels = _panels("tuning", draw, _cases(result.tuning, "task"), height_for(2 * height))
        chosen = result.settings[result.settings["source"] == tuning.method]
        sections.append(Section("Tuning", text, panels, chosen.drop(columns="source")))
    if result.sensitivity is not None:
        text = (
            "One value changes while the others are held. The thick stretch cannot be told from "
            "the best value, which is a ring, or a triangle if it is at the edge of its range."
        )
        if result.regions is None:
            text = (
                "Each dot is a whole setting, with every range drawn at random. The line is the "
                "median of those with similar values, and the band holds 80% of them."
            )
        draw = partial(plots.plot_sensitivity, result.sensitivity, regions=result.regions)
        panels = _panels("sensitivity", draw, _cases(result.sensitivity, "parameter", "task"))
        sections.append(Section("Sensitivity", text, panels, result.regions))
    if tuning and result.schedules is not None:
        text = (
            f"Each run is a population of {tuning.population}, which share its budget. These are "
            "the values that the winners inherited: single runs in grey, and their median."
        )
        draw = partial(plots.plot_schedule, result.schedules)
        panels = _panels(
            "schedule", draw, _cases(result.schedules, "parameter", "algorithm", "task")
        )
        sections.append(Section("Population-based training", text, panels))
    return sections
