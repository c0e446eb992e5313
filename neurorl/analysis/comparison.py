"""Compare models over subjects, or algorithms over runs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from neurorl import evaluation
from neurorl._checks import Label, Seed, require_known
from neurorl._display import Displayable, as_html
from neurorl.analysis.conclusion import Conclusion, as_table
from neurorl.analysis.ranking import can_conclude, conclude_from_scores
from neurorl.evaluation import verdict as words
from neurorl.evaluation.checks import finite
from neurorl.evaluation.export import LATEX_PREAMBLE, markdown_text, within_margins
from neurorl.evaluation.pairs import default_test
from neurorl.evaluation.scores import Scores, ScoresLike
from neurorl.evaluation.table import ONLY_GROUP

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayable):
    """What `compare` found.

    Attributes
    ----------
    summary : DataFrame
        `name, statistic, estimate, low, high`, and for models the `target`.
    pairs : DataFrame
        The tests on each task or target, between distinct models.
    merged : dict
        By target: each model, with those that score as it does.
    selection : DataFrame or None
        For models: random-effects selection.
    improvement : DataFrame or None
        For algorithms on several tasks: the test across them.
    notes : list of str
        What to be careful of.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> text = nrl.compare(scores).verdict
    """

    scores: Scores
    options: words.TestOptions
    summary: pd.DataFrame  # name, statistic, estimate, low, high; target for models
    pairs: pd.DataFrame  # the tests on each task or target, between distinct models
    merged: dict[Label, dict[Label, list[Any]]]  # by target: {model: itself and its equals}
    selection: pd.DataFrame | None  # models: random-effects selection
    improvement: pd.DataFrame | None  # algorithms on several tasks: the test across them
    notes: list[str]
    answers: dict[Label, Conclusion]  # by target, for the scores of `cross_validate`

    @property
    def conclusions(self) -> pd.DataFrame:
        """For the scores of `cross_validate`: a row for each target, as in `Analysis`."""
        return as_table(self.answers.values())

    def _rows(self, table: pd.DataFrame, target: Label) -> pd.DataFrame:
        return table[table[self.scores.keys.group] == target]

    def representative(self, name: Label, target: Label = None) -> Any:
        """The model that stands for `name` in `pairs` and `selection`: itself, unless merged."""
        groups = self.merged[self.scores.group(target)]
        leader = {member: first for first, members in groups.items() for member in members}
        return leader[require_known(self.scores.keys.name, name, leader)]

    def pair(self, a: Label, b: Label, target: Label = None) -> pd.Series:
        """The row of `pairs` for a - b, in either order and whether or not they were merged."""
        target = self.scores.group(target)
        first, second = self.representative(a, target), self.representative(b, target)
        row: dict[str, Any] = dict.fromkeys(self.pairs.columns) | {self.scores.keys.group: target}
        if first == second:
            n = len(self.scores.values[target][a])
            row |= dict.fromkeys(["difference", "low", "high", "effect_size"], 0.0)
            row |= {"test": "same predictions", "p": 1.0, "p_adjusted": 1.0, "n_a": n, "n_b": n}
        else:
            rows = self._rows(self.pairs, target)
            both = [first, second]
            row |= rows[rows["a"].isin(both) & rows["b"].isin(both)].iloc[0].to_dict()
            row["better"] = {first: a, second: b}.get(row["better"])
            if row["a"] != first:
                mirror = {"difference": "difference", "effect_size": "effect_size"}
                mirror |= {"low": "high", "high": "low"}
                row |= {new: -row[old] for new, old in mirror.items()}
                row |= {"n_a": row["n_b"], "n_b": row["n_a"]}
        return pd.Series(row | {"a": a, "b": b})

    def ranking(self, target: Label = None) -> list[Any]:
        """Distinct models or algorithms, best first, on one target or task or else across tasks."""
        if target is None and self.improvement is not None:
            chances = words.across_tasks(self.improvement, self.scores.names)
            return words.ranking(chances, self.improvement)
        target = self.scores.group(target)
        means = {name: self.scores.values[target][name].mean() for name in self.merged[target]}
        return words.ranking(means, self._rows(self.pairs, target))

    def verdict_on(self, target: Label = None) -> str:
        """The verdict on one target or task."""
        target = self.scores.group(target)
        if target in self.answers:
            return self.answers[target].text()
        pairs = self._rows(self.pairs, target)
        text = words.group_verdict(self.scores, target, self.merged[target], pairs, self.options)
        if self.selection is not None and "n" in self.scores.table and pairs["p"].count():
            rows = self._rows(self.selection, target)
            top = rows.loc[rows["protected_exceedance"].idxmax()]
            text += (
                f" If subjects differ in their model, {top['name']} is the most frequent with "
                f"probability {top['protected_exceedance']:.2f} (protected exceedance)."
            )
        return text

    def findings(self) -> list[str]:
        """The verdict's paragraphs: one for each target, or those for all tasks together."""
        if self.improvement is not None:
            return words.overall_verdict(self.scores, self.improvement, self.pairs, self.options)
        parts = ((self.scores.title(x), self.verdict_on(x)) for x in self.scores.groups)
        return [": ".join(filter(None, part)) for part in parts]

    @property
    def verdict(self) -> str:
        """The result in plain words, followed by any notes."""
        return "\n".join([*self.findings(), *(f"Note: {note}" for note in self.notes)])

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("summary", "improvement", "selection", "pairs")
        return {name: table for name in names if (table := getattr(self, name)) is not None}

    def _for_papers(self) -> list[pd.DataFrame]:
        return [
            table for table in (self.tables() | {"summary": self.overview()}).values() if len(table)
        ]

    def to_markdown(self) -> str:
        """The verdict and the tables."""
        paragraphs = [markdown_text(line) + "\n" for line in self.verdict.split("\n")]
        return "\n".join([*paragraphs, *map(evaluation.to_markdown, self._for_papers())])

    def to_latex(self) -> str:
        """The tables, for the packages booktabs and graphicx."""
        tables = [within_margins(evaluation.to_latex(x)) for x in self._for_papers()]
        return "\n".join([LATEX_PREAMBLE, "\n\\bigskip\n".join(tables)])

    def overview(self) -> pd.DataFrame:
        """The summary for reading: a row for each name, best first, with intervals in brackets."""
        return _overview(self)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        return self.verdict, [self.overview()]

    def _repr_html_(self) -> str:
        tests = self.pairs if self.improvement is None else self.improvement
        return as_html(self.verdict, self.overview(), for_reading(tests))

    def plot(self, target: Label = None, *, ax: "Axes | None" = None) -> "Axes | np.ndarray":
        """Means with their intervals over each subject or run; across tasks, the IQM.

        With several targets and none named, each gets a panel, and an array of axes comes back.
        """
        from neurorl.plots import comparison as plots

        if self.improvement is not None:
            if target is None:
                return plots.plot_intervals(self.summary, ax=ax)
            table = self._rows(self.scores.table, self.scores.group(target))
            return plots.plot_scores(table, evaluation.aggregate(table), ax=ax)
        if target is None and len(self.merged) > 1 and ax is None:
            panels = plots.stacked_axes([len(names) for names in self.merged.values()])
            return np.array(
                [self.plot(x, ax=panel) for x, panel in zip(self.merged, panels, strict=True)]
            )
        target = self.scores.group(target)
        return plots.plot_scores(
            self.scores, self.summary, target, merged=self.merged[target], ax=ax
        )


def for_reading(tests: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that the verdict gives in words."""
    return tests.drop(columns=["test", "n_a", "n_b"], errors="ignore").fillna({"better": ""})


def _overview(result: Comparison) -> pd.DataFrame:
    scores, across = result.scores, result.improvement is not None
    shown = ["iqm", "mean", "median", "optimality_gap"] if across else ["mean", "iqm"]
    cells: dict[Label, str] = {}
    for row in result.summary.to_dict("records"):
        ends = f" [{row['low']:.4g}, {row['high']:.4g}]" if np.isfinite(row["low"]) else ""
        cells[row.get(scores.keys.group), row["name"], row["statistic"]] = (
            f"{row['estimate']:.4g}{ends}"
        )
    rows = []
    for target in scores.groups if scores.paired else [None]:
        label = {scores.keys.group: target} if target not in (None, ONLY_GROUP) else {}
        for first in result.ranking(target):
            for name in result.merged[target][first] if scores.paired else [first]:
                rows.append({**label, "name": name} | {x: cells[target, name, x] for x in shown})
    return pd.DataFrame(rows)


def compare(
    scores: ScoresLike,
    *,
    test: str | None = None,
    correction: str = "holm",
    alpha: float = 0.05,
    effect_size: float = 1.0,
    interval: str = "stretched",
    n_resamples: int | None = None,
    normalise: str | pd.DataFrame | Mapping[Label, Any] | None = None,
    nonfinite: str | float = "error",
    curve_score: str = "final",
    rng: Seed = 0,
) -> Comparison:
    """Compare models over subjects, or algorithms over runs.

    Parameters
    ----------
    scores : DataFrame, dict or Scores
        `model, subject, target, score`, as from `cross_validate`; `algorithm, task, run, score`
        with an optional `step`; or rliable's `{name: runs x tasks}`.
    test : str, optional
        By default Welch's for runs and the paired t for subjects; see `evaluation.two_sample`.
    correction : str
        "holm", "bonferroni" or "none", within each task or target.
    alpha : float
        The level of the tests; intervals have confidence 1 - alpha.
    effect_size : float
        The smallest difference that matters, in SDs, for which power is reported.
    interval : str
        "stretched", which covers better with few runs, or "percentile".
    n_resamples : int, optional
        By default 10,000, or 2,000 for more than 20,000 scores.
    normalise : str or DataFrame or dict, optional
        "range", or each task's reference scores; see `evaluation.normalise`.
    nonfinite, curve_score : str or float
        See `evaluation.prepare`.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    Comparison
        The verdict, the aggregates and the tests.

    Examples
    --------
    >>> scores = dict(zip("ab", np.random.default_rng(0).random((2, 50, 3))))  # runs x tasks
    >>> nrl.compare(scores).pairs.shape[0]
    3
    """
    prepared = evaluation.prepare(scores, nonfinite=nonfinite, curve_score=curve_score)
    if normalise is not None:
        prepared = evaluation.normalise(prepared, normalise)
    if finite("effect_size", effect_size).item() <= 0:
        raise ValueError(f"effect_size must be positive; got {effect_size!r}.")
    options = words.TestOptions(
        test or default_test(prepared), correction, alpha, effect_size, interval
    )
    if n_resamples is None:
        n_resamples = 10_000 if len(prepared.table) <= 20_000 else 2000
    streams = np.random.default_rng(rng).spawn(3)
    pairs = evaluation.pairwise(
        prepared,
        test=test,
        correction=correction,
        alpha=alpha,
        n_resamples=n_resamples,
        rng=streams[0],
    )
    keywords: dict[str, Any] = {"interval": interval, "confidence": 1 - alpha}
    improvement = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", evaluation.EvaluationWarning)
        summary = evaluation.aggregate(
            prepared, n_resamples=n_resamples, rng=streams[1], **keywords
        )
        if not prepared.paired and len(prepared.groups) > 1:
            improvement = evaluation.probability_of_improvement(
                prepared,
                n_resamples=min(n_resamples, 2000),
                correction=correction,
                rng=streams[2],
                **keywords,
            )
    notes = [*prepared.notes, *words.cautions(prepared, options), *(str(x.message) for x in caught)]
    selection = evaluation.model_selection(prepared, merge=True) if prepared.paired else None
    merged = evaluation.identical_models(prepared)
    answers = {}
    for target, rows in prepared.table.groupby(prepared.keys.group, sort=False, observed=True):
        if normalise is None and can_conclude(rows):
            answers[target] = conclude_from_scores(rows, target)
    return Comparison(
        prepared, options, summary, pairs, merged, selection, improvement, notes, answers
    )
