"""What held-out scores say about one target: is there learning, and by which rule?"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing
from neurorl.analysis.claims import POPULATION, Claim, brief, judge, odd, ratio
from neurorl.analysis.conclusion import NO, UNDECIDED, YES, Answer, Conclusion, model_in_words
from neurorl.evaluation.pairs import SAME_SCORE
from neurorl.fitting.rivals.ceiling import CEILING
from neurorl.observations.choices import CHOICES

LEVEL = 0.05  # one-sided, for a learner against its rivals, before the choice among learners
_DROPPED = 0.005  # one-sided, for each model that is dropped from the best
_NEGLIGIBLE = 0.005  # of log-likelihood per observation
_BEHAVIOUR_COST = 6  # of a true learner, in held-out log-likelihood; see benchmarks/behaviour.py
_PARAMETER_COST = 0.5  # in held-out log-likelihood per animal, of one parameter that is fitted
_NOISE = 0.4  # the most that the SD of a small lead times √n can be
BRIEF, ODD = "has far fewer observations than the rest", "is far from the rest"


def can_conclude(scores: pd.DataFrame) -> bool:
    """Whether a table is `cross_validate`'s, with at least one learner and one rival."""
    needed = {"model", "subject", "target", "n", "learner", "fold_1"}
    return needed <= set(scores) and scores["learner"].isna().nunique() == 2


class Standings:
    """One target's scores. Each learner stands with its best readout."""

    def __init__(
        self, scores: pd.DataFrame, target: Label, left_out: Collection[Label] = ()
    ) -> None:
        rows = scores[(scores["target"] == target) & ~scores["subject"].isin(list(left_out))]
        self.target, self.subjects = target, rows["subject"].unique().tolist()
        # Licks and times are regressed on what a learner expects, and so have no readout.
        self.of_behaviour = target != CHOICES and "readout" in rows and rows["readout"].isna().all()
        folds = [name for name in rows.columns if str(name).startswith("fold_")]
        self.n = rows.groupby("subject", sort=False, observed=True)["n"].first().to_numpy(float)
        gains, learner_of = {}, {}
        for model, own in rows.groupby("model", sort=False):
            gains[model] = own.set_index("subject").loc[self.subjects, folds].to_numpy(float)
            learner_of[model] = own["learner"].iloc[0]
        self._has_fold = ~np.isnan(next(iter(gains.values())))
        gains["uniform" if target == CHOICES else "baseline"] = np.zeros(self._has_fold.shape)
        # In this unit an animal's sum is like a z-score, so that a briefer one counts for less.
        self._gains = {k: np.nan_to_num(x) / np.sqrt(self.n)[:, None] for k, x in gains.items()}
        ranked = sorted(gains, key=lambda model: -round(self._gains[model].sum(), 5))
        self.rivals = [x for x in ranked if pd.isna(learner_of.get(x)) and x != CEILING]
        self.models: dict[str, str] = {}  # of each learner, best first
        for model in ranked:
            if not pd.isna(learner_of.get(model)):
                self.models.setdefault(learner_of[model], model)

    def leads(self, a: str, others: list[str]) -> list[np.ndarray]:
        """For each animal, folds x others."""
        leads = np.stack([self._gains[a] - self._gains[b] for b in others], axis=2)
        return [own[has] for own, has in zip(leads, self._has_fold, strict=True)]

    def beats(self, a: str, others: list[str]) -> Claim:
        """Whether a leads by more than a parameter costs.

        A spare parameter, or a luckier prior, gives a smaller lead whatever the true model is.
        Over many brief subjects that would be significant.
        """
        leads = zip(self.leads(a, others), self.n, strict=True)
        return judge([x - _PARAMETER_COST / np.sqrt(n) / len(x) for x, n in leads], _DROPPED)

    def lead(self, a: str, b: str, claim: Claim) -> Answer:
        """With a's mean gain over b, per observation."""
        leads = [x[:, 0] for x in self.leads(a, [b])]
        sizes = [np.full(len(x), np.sqrt(n) / len(x)) for x, n in zip(leads, self.n, strict=True)]
        return Answer(effect=ratio(leads, sizes, claim.scope), claim=claim, against=b)

    def same(self, a: str, b: str) -> bool:
        gap = np.abs((self._gains[a] - self._gains[b]).sum(axis=1)) / np.sqrt(self.n)
        return bool(gap.max() <= 10 * SAME_SCORE)

    def unbeaten(self, models: list[str]) -> list[str]:
        """The highest scoring of some models, and those that cannot be told apart from it."""
        first, *rest = sorted(models, key=lambda model: -round(self._gains[model].sum(), 5))
        return [first, *(x for x in rest if not self.beats(first, [x]).holds)]

    def share_of_ceiling(self) -> float:
        if CEILING not in self._gains:
            return np.nan
        ceiling = judge(self.leads(CEILING, ["uniform"]), LEVEL)
        best = self._gains[next(iter(self.models.values()))].sum()
        return best / self._gains[CEILING].sum() if ceiling.holds else np.nan


def conclude_from_scores(scores: pd.DataFrame, target: Label) -> Conclusion:
    """A learner must beat every rival. That needs no correction for the number of rivals."""
    every = Standings(scores, target)
    left_out = {x: BRIEF for x, short in zip(every.subjects, brief(every.n), strict=True) if short}
    standings = Standings(scores, target, left_out) if left_out else every
    leader = next(iter(standings.models.values()))
    totals = np.array([x.sum() for x in standings.leads(leader, standings.rivals[:1])])
    if (far := odd(totals, _NOISE)).any():
        left_out |= {x: ODD for x, is_far in zip(standings.subjects, far, strict=True) if is_far}
        standings = Standings(scores, target, left_out)
    learns = _learns(standings)
    conclusion = Conclusion(
        target,
        len(standings.subjects),
        learns,
        ceiling_share=standings.share_of_ceiling(),
        noun="behaviour" if standings.of_behaviour else "signal",
        left_out=left_out,
    )
    return with_best(conclusion, standings)


def _learns(standings: Standings) -> Answer:
    leader, *others = standings.models.values()
    n_distinct = 1 + sum(not standings.same(leader, model) for model in others)
    claim = judge(standings.leads(leader, standings.rivals), LEVEL / n_distinct)
    answer = standings.lead(leader, standings.rivals[0], claim)
    if claim.holds:
        return replace(answer, answer=YES)
    rival = model_in_words(standings.rivals[0], standings.target)
    if standings.target == CHOICES and {"state", "habits"} <= set(standings.rivals):
        beats_habits = (judge(standings.leads(x, ["habits"]), LEVEL / 2) for x in ("state", leader))
        if all(x.holds for x in beats_habits):
            # The learners start from nothing, so losing to this is no evidence against learning.
            reason = (
                f"no learner predicts held-out data better than {rival}, with fixed preferences "
                "that the learners lack; carry learning over sessions, or vary which option pays"
            )
            return replace(answer, reason=reason)
    # Fitting two parameters costs a true learner about 1 / n, which is no evidence against it.
    # On behaviour it has a regression's weights too, and costs several times that.
    margins = _NEGLIGIBLE - (_BEHAVIOUR_COST if standings.of_behaviour else 1) / standings.n
    shortfalls = [
        margin * np.sqrt(n) / len(leads) - leads
        for leads, margin, n in zip(
            standings.leads(leader, standings.rivals[:1]), margins, standings.n, strict=True
        )
    ]
    against = judge(shortfalls, LEVEL / 2)
    if against.holds and (claim.p > 0.1 or claim.scope != POPULATION):
        reason = f"no learner predicts held-out data better than {rival}"
        return replace(answer, answer=NO, reason=reason, claim=against)
    reason = f"the best learner cannot be told apart from {rival}; more trials would separate them"
    return replace(answer, reason=reason)


def with_best(conclusion: Conclusion, standings: Standings) -> Conclusion:
    """Name the best models. They are learners only if there may be learning."""
    learner_of = {model: learner for learner, model in standings.models.items()}
    learns = conclusion.learns.answer
    if learns != YES:
        models = standings.rivals if learns == NO else [*standings.rivals, *learner_of]
        best = tuple(learner_of.get(model, model) for model in standings.unbeaten(models))
        return replace(conclusion, best=best, rule=Answer(NO if learns == NO else UNDECIDED))
    first, *tied = unbeaten = standings.unbeaten(list(learner_of))
    best = tuple(learner_of[model] for model in unbeaten)
    # Twins can score a little apart, where another signal pulls their joint fits apart.
    twins = [x for x in tied if (best[0], learner_of[x]) in conclusion.twins]
    distinct = [x for x in learner_of if x not in twins and not standings.same(first, x)]
    alike = bool(tied) and not set(tied) & set(distinct)
    if not distinct:
        reason = (
            f"only {best[0]} was tried" if len(best) == 1 else f"{listing(best)} predict alike here"
        )
        return replace(conclusion, best=best, alike=alike, rule=Answer(reason=reason))
    claim = standings.beats(first, distinct)
    rule = replace(standings.lead(first, distinct[0], claim), against=learner_of[distinct[0]])
    if tied and not alike:
        rule = replace(
            rule,
            reason=f"{listing(best)} cannot be told apart; more events in each animal might do it",
        )
    else:
        rule = replace(rule, answer=YES)
    return replace(conclusion, best=best, alike=alike, rule=rule)
