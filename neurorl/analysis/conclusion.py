"""The verdict on one target: its fields, and the sentences that are made from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurorl._checks import Label, counted, listing
from neurorl.analysis.claims import POPULATION, THESE_ANIMALS, Claim, Effect, one_sided
from neurorl.evaluation.verdict import p_in_words
from neurorl.observations.choices import CHOICES

YES, NO, UNDECIDED = "yes", "no", "undecided"
FIXED = "fixed"  # the expectation that is a cue's, state's and choice's mean reward
_RIVALS = {
    "uniform": "uniform choice",
    "habits": "habits blind to reward",
    "win_stay": "win-stay/lose-shift",
    "reward": "reward alone",
    "no_learning": "the regression without learning",
    "baseline": "drift alone",
}


@dataclass(frozen=True)
class Answer:
    """To one question."""

    answer: str = UNDECIDED
    reason: str = ""  # for "no", the evidence; for "undecided", what is missing
    effect: Effect = field(default_factory=Effect)
    claim: Claim | None = None
    against: str = ""  # the expectation, or the model, that the effect is measured with


@dataclass(frozen=True)
class Conclusion:
    """A row of `Analysis.conclusions`."""

    target: Label
    n_animals: int
    learns: Answer
    rule: Answer = field(default_factory=Answer)
    rpe: Answer | None = None  # None for choices, and where only scores are known
    best: tuple[str, ...] = ()
    alike: bool = False  # whether the best learners make the same predictions
    alpha: float = np.nan
    ceiling_share: float = np.nan
    noun: str = "signal"  # what the target is, unless it is the choices
    assumption: str = ""
    left_out: dict[Label, str] = field(default_factory=dict)  # animals, each with why
    rates: dict[Label, float] = field(default_factory=dict)  # each animal's own alpha
    twins: set[tuple[str, str]] = field(default_factory=set)  # learners with the same errors
    rates_under: str = ""  # the learner that has those rates

    def _answers(self) -> dict[str, Answer]:
        return {"rpe": self.rpe or Answer(""), "learns": self.learns, "rule": self.rule}

    @property
    def scope(self) -> str:
        """The narrower of those of the first two answers."""
        decided = [x for x in (self.rpe, self.learns) if x and x.answer != UNDECIDED]
        scopes = {x.claim.scope for x in decided if x.claim}
        return THESE_ANIMALS if THESE_ANIMALS in scopes or self.n_animals == 1 else POPULATION

    def row(self) -> dict[str, object]:
        answers = self._answers()
        row: dict[str, object] = {"target": self.target}
        row |= {name: answer.answer or None for name, answer in answers.items()}
        row |= {"best": list(self.best), "alpha": self.alpha, "scope": self.scope}
        row |= {"n_animals": self.n_animals}
        for name, answer in answers.items():
            claim = answer.claim
            numbers = *answer.effect[:3], *((claim.p, claim.n_alone) if claim else (np.nan, np.nan))
            keys = [f"{name}_{x}" for x in ("effect", "low", "high", "p", "n_alone")]
            row |= dict(zip(keys, numbers, strict=True))
            row |= {f"{name}_against": answer.against, f"{name}_reason": answer.reason}
        row |= {"ceiling_share": self.ceiling_share, "assumption": self.assumption}
        return row | {"left_out": list(self.left_out)}

    def text(self) -> str:
        """The row in plain words."""
        return " ".join(filter(None, self.sentences().values()))

    def sentences(self) -> dict[str, str]:
        """Each answer in words, and then the `remarks` on all. Some may be empty."""
        answers = {"rpe": self._on_rpe(), "learns": self._on_learning(), "rule": self._on_rule()}
        return answers | {"remarks": self._remarks()}

    def _remarks(self) -> str:
        sentences = [self.assumption]
        if np.isfinite(self.ceiling_share):
            sentences.append(
                f"The best learner reaches {self.ceiling_share:.0%} of what a regression on five "
                "past trials gains over chance."
            )
        if self.scope == THESE_ANIMALS and {self.learns.answer, self._answers()["rpe"].answer} & {
            YES,
            NO,
        }:
            who = "this animal" if self.n_animals == 1 else "each of these animals"
            sentences.append(f"This is shown in {who}, and not for the population.")
        for why in dict.fromkeys(self.left_out.values()):
            names = [name for name, reason in self.left_out.items() if reason == why]
            if len(names) == 1:
                sentences.append(f"Subject {names[0]} is left out of these tests: it {why}.")
            else:
                sentences.append(
                    f"Subjects {listing(names)} are left out of these tests: each {why}."
                )
        return " ".join(filter(None, sentences))

    def _support(self, answer: Answer, digits: int = 2) -> str:
        effect, claim, parts = answer.effect, answer.claim, []
        if np.isfinite(effect.low):
            parts.append(f"95% interval {effect.low:.{digits}f} to {effect.high:.{digits}f}")
        if claim and answer.answer == YES:
            parts.append(p_in_words(claim.p))
            if self.n_animals > 1:
                parts.append(f"{claim.n_alone} of {counted(self.n_animals, 'animal')} alone")
        return f" ({'; '.join(parts)})" if parts else ""

    def _on_rpe(self) -> str:
        rpe = self.rpe
        if rpe is None:
            return ""
        if rpe.answer == NO:
            return f"The response is no prediction error: {rpe.reason}."
        if rpe.answer == UNDECIDED:
            return f"Whether it subtracts an expectation is undecided: {rpe.reason}."
        return (
            f"The response subtracts an expectation, with {rpe.effect.estimate:.2f} of "
            f"{rpe.reason} weight{self._support(rpe)}."
        )

    def _on_learning(self) -> str:
        learns, what = (
            self.learns,
            "choices show" if self.target == CHOICES else f"{self.noun} shows",
        )
        if learns.answer == NO:
            return f"The {what} no learning of values: {learns.reason}."
        if learns.answer == UNDECIDED:
            return f"Whether the {what} learning is undecided: {learns.reason}."
        if self.rpe is None:
            size = (
                f"the best learner gains {learns.effect.estimate:.3f} in held-out log-likelihood "
                "per observation over its nearest rival, "
                f"{model_in_words(learns.against, self.target)}{self._support(learns, 3)}"
            )
        else:
            size = (
                "beyond a fixed mean for each cue and choice, a learnt value has a partial "
                f"correlation of {abs(learns.effect.estimate):.2f} with it{self._support(learns)}"
            )
        if not np.isfinite(self.alpha):
            return f"The {what} learning: {size}."
        is_plain = self.rates_under in self.best and (self.alike or len(self.best) == 1)
        whose = "" if is_plain else f", under {self.rates_under}"
        return f"The {what} learning: {size}. The median learning rate is {self.alpha:.2g}{whose}."

    def _on_rule(self) -> str:
        rule, names = self.rule, listing((model_in_words(x, self.target) for x in self.best), 12)
        if self.learns.answer != YES or not self.best:
            if len(self.best) > 1:
                return f"The best accounts are {names}."
            return f"The best account is {names}." if self.best else ""
        if rule.answer != YES:
            return f"The rule is undecided: {rule.reason}."
        if self.alike:
            names = f"{' or '.join(self.best)}, which predict alike here"
        return (
            f"The best rule is {names}: it gains {rule.effect.estimate:.3f} over {rule.against}"
            f"{self._support(rule, 3)}."
        )

    def rate_gap(self, choices: "Conclusion") -> str:
        """In words, any gap of twofold or more between this signal's rate and the choices'."""
        if not (word := self.differs_from(choices.rates, factor=2.0)):
            return ""
        return (
            f"{self.target} learns at a much {word} rate than the choices do (median α "
            f"{self.alpha:.2g}, against {choices.alpha:.2g})."
        )

    def differs_from(self, rates: Mapping[Label, float], factor: float) -> str:
        """Whether the animals' own rates are "slower" or "faster" than these; or else empty."""
        both = [x for x in self.rates if rates.get(x, 0) > 0 and self.rates[x] > 0]
        logs = np.log([self.rates[x] / rates[x] for x in both]).reshape(-1, 1)
        for word, gaps in (("slower", -logs), ("faster", logs)) if both else ():
            # Too few animals for a test must all show the gap.
            is_clear = one_sided(gaps)[0] < 0.025 or (len(both) < 4 and gaps.min() > np.log(factor))
            if is_clear and np.median(gaps) > np.log(factor):
                return word
        return ""


def model_in_words(model: str, target: Label) -> str:
    if model == "state":
        return "a fixed policy" if target == CHOICES else "a fixed mean for each state"
    return _RIVALS.get(model, model)


def as_table(conclusions: Iterable[Conclusion]) -> pd.DataFrame:
    return pd.DataFrame([conclusion.row() for conclusion in conclusions])
