from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurorl import learners
from neurorl.api.compare import compare
from neurorl.api.comparison import Comparison
from neurorl.api.display import Shown
from neurorl.api.fit_result import Fit
from neurorl.api.study import Study
from neurorl.evaluation.verdict import p_in_words
from neurorl.fitting.held_out import CHOICES

_TARGET = "choices and signals"
_MUCH = 2.0  # a ratio of learning rates


@dataclass(frozen=True, repr=False)
class Sharing(Shown):
    """Held-out `scores` of the models `shared` and `separate`, and the latter's two fits."""

    scores: pd.DataFrame
    comparison: Comparison
    of_choices: Fit
    of_signals: Fit

    @property
    def test(self) -> pd.Series:
        """The paired test of separate - shared, over subjects."""
        return self.comparison.pair("separate", "shared", _TARGET)

    @property
    def rates(self) -> pd.DataFrame:
        """Each subject's `alpha` from the choices alone, and from the signals alone."""
        sides = (x.table.filter(["subject", "alpha", "alpha_se"]) for x in self._fits().values())
        return pd.merge(*sides, on="subject", suffixes=("_choices", "_signals"))

    def _fits(self) -> dict[str, Fit]:
        return {"choices": self.of_choices, "signals": self.of_signals}

    @property
    def finding(self) -> str:
        """What the test found."""
        test = self.test
        if np.isnan(test["p"]):
            return "One subject is too few to test whether choices and signal share parameters."
        how = {"separate": "better", "shared": "worse"}.get(test["better"], "not measurably better")
        return (
            f"With parameters of its own for the signal, {self.of_choices.name} predicts held-out "
            f"data {how} than with shared ones (paired t-test, {p_in_words(test['p'])})."
        )

    @property
    def verdict(self) -> str:
        return f"{rate_gap(self.of_choices, self.of_signals)} {self.finding}".strip()

    def plot(self, ax: Any = None) -> Any:
        """Each subject's learning rate from its choices and from its signals."""
        from neurorl.plots.parameters import plot_parameters

        names = ["alpha"] if "alpha" in self.of_choices.free else self.of_choices.free
        return plot_parameters({k: x.table for k, x in self._fits().items()}, names, ax=ax)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return self.verdict, [self.rates]


def rate_gap(of_choices: Fit, of_signals: Fit) -> str:
    """In words, any large gap in `alpha` that most subjects show beyond their errors."""
    if "alpha" not in of_choices.free:
        return ""
    own, other = of_signals.table["alpha"], of_choices.table["alpha"]
    at_bound = of_signals.table["note"].str.contains("alpha at its")
    error = np.hypot(of_signals.table["alpha_se"].mask(at_bound, 0), of_choices.table["alpha_se"])
    for word, low, high in (("slower", own, other), ("faster", other, own)):
        if ((high - low > 2 * error) & (high > _MUCH * low)).sum() > own.count() / 2:
            readout = of_signals.plan.readout
            what = "a pure RPE" if readout == "rpe" else f"the readout {readout}"
            return (
                f"The signal fits {what} only at a much {word} learning rate than the choices have "
                f"({of_choices.name}: median α {own.median():.2g} from the signal, "
                f"{other.median():.2g} from the choices)."
            )
    return ""


def compare_sharing(
    trials: pd.DataFrame,
    learner: learners.LearnerLike,
    *,
    signals: Mapping[str, str],
    readout: str = "rpe",
    **options: Any,
) -> Sharing:
    """Does dopamine learn at the rate that behaviour does (Bellot et al. 2012)?

    One model shares its parameters between choices and signals, and one gives each its own. Both
    are scored on held-out choices and signals together. `options` are those of `fit`.
    """
    rule = learners.learner(learner)
    study = Study(trials, [rule], signals=signals, fit_to="signals", **options)
    fits = study.fit(rule.name, None), study.fit(rule.name, readout, "signals")
    return sharing_between(study, rule.name, *fits)


def sharing_between(study: Study, name: str, of_choices: Fit, of_signals: Fit) -> Sharing:
    joint = study.plan(name, of_signals.plan.readout, "both")
    parts = study.contest(
        {"separate": of_choices.plan, "shared": joint},
        {"separate": of_signals.plan, "shared": joint},
        learner_free=False,
    )
    has = parts.groupby("subject")["target"].agg(set)
    complete = has.index[[CHOICES in targets and len(targets) > 1 for targets in has]]
    if complete.empty:
        raise ValueError("No subject has enough choices and signal to hold some of each out.")
    parts = parts[parts["subject"].isin(complete)].assign(score=lambda x: x["score"] * x["n"])
    totals = parts.groupby(["model", "subject"], sort=False)[["score", "n"]].sum().reset_index()
    scores = totals.assign(score=totals["score"] / totals["n"], target=_TARGET)
    return Sharing(scores, compare(scores), of_choices, of_signals)
