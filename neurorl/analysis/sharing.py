"""Do choices and signals share their parameters?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from neurorl import learners, tasks
from neurorl._checks import Seed
from neurorl._display import Displayable
from neurorl.analysis.comparison import Comparison, compare
from neurorl.evaluation.verdict import p_in_words
from neurorl.fitting.candidates import LearnerCandidate
from neurorl.fitting.cross_validation import held_out_scores
from neurorl.fitting.fit import Fit, fit_learner
from neurorl.fitting.parameter_map import Distribution
from neurorl.fitting.study import Bounds, FitOptions, Study
from neurorl.observations.choices import CHOICES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TARGET = "choices and signals"
_MUCH = 2.0  # a ratio of learning rates


@dataclass(frozen=True, repr=False)
class Sharing(Displayable):
    """What `compare_sharing` found.

    Attributes
    ----------
    scores : DataFrame
        Held-out scores of the models `shared` and `separate`.
    comparison : Comparison
        Of those scores.
    of_choices, of_signals : Fit
        The two fits of the separate model.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> rates = nrl.compare_sharing(trials, "sarsa", signals={"da_outcome": "outcome"}).rates
    """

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

    def plot(self, ax: "Axes | None" = None) -> "Axes | np.ndarray":
        """Each subject's learning rate from its choices and from its signals."""
        from neurorl.plots.parameters import plot_parameters

        names = ["alpha"] if "alpha" in self.of_choices.free else self.of_choices.free
        return plot_parameters({k: x.table for k, x in self._fits().items()}, names, ax=ax)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        return self.verdict, [self.rates]


def rate_gap(of_choices: Fit, of_signals: Fit) -> str:
    """In words, any large gap in `alpha` that most subjects show beyond their errors."""
    if "alpha" not in of_choices.free:
        return ""
    own, other = of_signals.table["alpha"], of_choices.table["alpha"]
    flags = of_signals.diagnostics
    at_bound = (flags.at_low | flags.at_high)[:, of_signals.free.index("alpha")]
    error = np.hypot(of_signals.table["alpha_se"].mask(at_bound, 0), of_choices.table["alpha_se"])
    for word, low, high in (("slower", own, other), ("faster", other, own)):
        if ((high - low > 2 * error) & (high > _MUCH * low)).sum() > own.count() / 2:
            readout = of_signals.readout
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
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    priors: Mapping[str, Distribution] | None = None,
    sign: str = "positive",
    covariates: Sequence[str] = (),
    drift: str = "auto",
    scale: str = "auto",
    previous_reward: bool = True,
    habits: bool = True,
    regularise: bool = True,
    scored: str | None = None,
    carry_over: bool | None = None,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Sharing:
    """Does dopamine learn at the rate that behaviour does (Bellot et al. 2012)?

    One model shares its parameters between choices and signals, and one gives each its own. Both
    are scored on held-out choices and signals together.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    readout : str
        As in `fit`.
    habits, regularise
        As in `cross_validate`.
    drift, scale, previous_reward
        As in `fit`.
    signals, task, free, fixed, bounds, priors, sign
        As in `fit`.
    covariates, scored, carry_over, n_starts, n_jobs, rng
        As in `fit`.

    Returns
    -------
    Sharing
        Both models' scores, and the rates from each source.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> sharing = nrl.compare_sharing(trials, "sarsa", signals={"da_outcome": "outcome"})
    """
    study = Study(trials, [learner], FitOptions.among(locals() | {"fit_to": "signals"}))
    (name,) = study.models
    return sharing_between(study, name, fit_learner(study, name), fit_learner(study, name, readout))


def sharing_between(study: Study, name: str, of_choices: Fit, of_signals: Fit) -> Sharing:
    joint, signals = study.spec(name, of_signals.readout, "both"), list(study.signals)
    candidates = [
        LearnerCandidate("separate", name, of_choices.spec, [CHOICES]),
        LearnerCandidate("separate", name, of_signals.spec, signals),
        LearnerCandidate("shared", name, joint, [CHOICES, *signals]),
    ]
    parts = held_out_scores(study, candidates)
    has = parts.groupby("subject")["target"].agg(set)
    complete = has.index[[CHOICES in targets and len(targets) > 1 for targets in has]]
    if complete.empty:
        raise ValueError("No subject has enough choices and signal to hold some of each out.")
    parts = parts[parts["subject"].isin(complete)].assign(score=lambda x: x["score"] * x["n"])
    totals = parts.groupby(["model", "subject"], sort=False)[["score", "n"]].sum().reset_index()
    scores = totals.assign(score=totals["score"] / totals["n"], target=_TARGET)
    return Sharing(scores, compare(scores), of_choices, of_signals)
