"""An experiment's results as tables for a paper, in LaTeX."""

import math

import pandas as pd
from scipy import stats

from neurorl._checks import Label
from neurorl.analysis.experiment import ExperimentResult
from neurorl.evaluation.export import LATEX_PREAMBLE, latex_text, to_latex, within_margins
from neurorl.experiments import chance

_HEADINGS = {"name": "Algorithm", "iqm": "IQM", "mean": "Mean", "median": "Median"}
_HEADINGS["optimality_gap"] = "Optimality gap"
_ACROSS = 4  # algorithms that fit side by side on a page


def paper_tables(result: ExperimentResult) -> str:
    """Returns by task, and with several tasks their aggregates."""
    cells, caption = _cells(result), _caption(result)
    tables = [LATEX_PREAMBLE]
    for first in range(0, cells.shape[1], _ACROSS):
        part = cells.iloc[:, first : first + _ACROSS].rename(index=latex_text, columns=latex_text)
        part = part.rename_axis(index=None, columns="Task")
        body = part.to_latex(column_format="l" + "r" * part.shape[1])
        tables.append(_table(body, "Continued." if first else caption))
    if len(cells) > 1:
        text = "Aggregates over tasks, with 95% stratified bootstrap intervals. "
        text += chance.scale_in_words(result.baselines)
        if result.adastop is not None:
            text += " The number of runs was not fixed beforehand, so the intervals only describe."
        aggregates = result.comparison.overview().rename(columns=_HEADINGS)
        tables.append(_table(to_latex(aggregates), text))
    return "\n".join(tables)


def _table(body: str, caption: str) -> str:
    opening = f"\\begin{{table}}\n\\centering\\small\n\\caption{{{latex_text(caption)}}}\n"
    return opening + "\\smallskip\n" + within_margins(body) + "\\end{table}\n"


def _beaten(result: ExperimentResult, task: Label, a: Label, b: Label) -> bool:
    """Whether the experiment's own test told the two apart."""
    if result.adastop is None:
        return not pd.isna(result.comparison.pair(a, b, task)["better"])
    rows = result.adastop[result.adastop["task"] == task]
    decision = rows.loc[rows["a"].isin([a, b]) & rows["b"].isin([a, b]), "decision"]
    return bool(decision.isin(["larger", "smaller"]).any())


def _cells(result: ExperimentResult) -> pd.DataFrame:
    """Tasks x algorithms, in LaTeX."""
    beats, rows = chance.beats_random(result.scores, result.baselines), {}
    for task, runs in result.scores.groupby("task", sort=False):
        means = runs.groupby("algorithm", sort=False)["score"].agg(["mean", "sem", "size"])
        top, row = means["mean"].idxmax(), {}
        for name, mean, sem, n in means.itertuples():
            text = _with_interval(mean, sem * stats.t.isf(0.025, n - 1))
            if beats[task].any() and mean == means["mean"].max():
                text = rf"\mathbf{{{text}}}"
            elif beats[task].any() and not _beaten(result, task, top, name):
                text = rf"\underline{{{text}}}"
            row[name] = f"${text}$"
        rows[task] = row
    return pd.DataFrame.from_dict(rows, orient="index")


def _with_interval(mean: float, half_width: float) -> str:
    """To the second significant digit of the half-width."""
    if math.isnan(half_width):
        return f"{mean:.4g}"
    if half_width <= 1e-9 * abs(mean):
        return rf"{mean:.6g} \pm 0"
    decimals = max(1 - math.floor(math.log10(half_width)), 0)
    return rf"{mean:.{decimals}f} \pm {half_width:.{decimals}f}"


def _caption(result: ExperimentResult) -> str:
    config, sizes = result.experiment.config, result.overview()["runs"]
    what = f"return in {config.score}"
    if config.evaluation.measure == "rpe":
        what = "of minus the RMS prediction error"
    runs = f"{sizes.min()}" if sizes.nunique() == 1 else f"{sizes.min()} to {sizes.max()}"
    text = (
        f"Mean {what}, in each task's own reward, ± the half-width of a 95% t interval over "
        f"{runs} runs. The highest mean is bold, unless no algorithm beats random choice. Those "
        "underlined cannot be told apart from it by "
    )
    if config.adastop is None:
        return text + "Welch's test, Holm-adjusted within each task, at the level 0.05."
    return text + (
        f"AdaStop, at the level {config.adastop.alpha:g} for all tasks together. Runs were added "
        "until it decided, so the intervals only describe."
    )
