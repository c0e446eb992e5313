"""Ask of each signal directly: is an expectation subtracted, is it learnt, and how fast?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

import numpy as np

from neurorl._checks import Label, parallel_map
from neurorl.analysis.claims import POPULATION, Claim, brief, judge, odd, one_sided, ratio
from neurorl.analysis.conclusion import FIXED, NO, YES, Answer, Conclusion
from neurorl.analysis.evidence import Evidence, Regressions, Weight
from neurorl.analysis.expectations import Family, Replayer, Values, families_of
from neurorl.analysis.ranking import BRIEF, ODD
from neurorl.data.subjects import Subject
from neurorl.engine import Task
from neurorl.engine.model import Model
from neurorl.fitting.study import Study
from neurorl.observations.segments import drift_of, segments_for

LEVEL = 0.01  # one-sided, after the search over rates and learners
_AGAINST = 0.05  # for a bound that must hold at every rate
_LEAST_RATIO, _HALF = (
    0.1,
    0.5,
)  # of reward's weight: a "yes" needs the first, a "no" is below the second
_SLOWEST_BOUNDED = 0.08  # drift takes too much of a slower expectation for its weight to be bounded
_FAST = 0.3
_SMALL_CORRELATION = 0.1
_FEWEST_DOF = 10
_PLAIN = 3.0  # a z-score that noise gives to one unit in 700
_MORE = "more trials in each session, or more animals, would narrow it"
_LIKE_DRIFT = (
    "learning would look like drift here; {}, or if the recording is steady, say drift='offset'"
)
_STEADY = (
    "The sessions' means count as evidence here: one event's response rises over the days while "
    "another's falls, which one sensor's drift cannot do."
)
_DRIFTING = (
    "The sensor's gain was allowed to drift over days, so a response that only grows or fades does "
    "not count as learning."
)


class _Animal(NamedTuple):
    label: Label
    n: int
    reward: Weight
    evidence: Evidence
    over_days: bool
    rewards_vary: bool  # for the same cue and choice


def conclude_signals(
    study: Study, from_choices: Mapping[str, Sequence[Values | None]]
) -> dict[str, Conclusion]:
    """For each signal with enough data. `from_choices` has the learners' fits to the choices."""
    families = [
        family
        for name, model in study.models.items()
        for family in families_of(name, model, study.subjects[0], from_choices.get(name))
    ]
    usable = {
        column: [
            (k, x)
            for k, x in enumerate(study.subjects)
            if segments_for(x, column).dof >= _FEWEST_DOF
        ]
        for column in study.signals
    }
    steady, conclusions = _opposite_trends(study, usable), {}
    for column, subjects in usable.items():
        if subjects:
            at_reward = bool(
                study.data.tape.reward[study.data.steps_at(study.signals[column])].any()
            )
            work = partial(_regress, study.models, families, column, column in steady, at_reward)
            animals = parallel_map(work, subjects, study.options.n_jobs, f"Testing {column}")
            on_signs, sign = "", study.options.sign
            if study.units:
                animals, on_signs = _oriented(animals, sign)
                animals = _pooled(study, animals)
            questions = _Questions(animals, families, at_reward, sign, study.data.task)
            conclusion, on_days = questions.answer(column), ""
            if any(animal.over_days for animal in animals):
                on_days = _STEADY if column in steady else _DRIFTING
            conclusions[column] = replace(conclusion, assumption=f"{on_days} {on_signs}".strip())
    return conclusions


def _regress(
    models: Mapping[str, Model],
    families: Sequence[Family],
    column: str,
    steady_sensor: bool,
    at_reward: bool,
    subjects: Sequence[tuple[int, Subject]],
) -> list[_Animal]:
    replayers, animals = {name: Replayer(model) for name, model in models.items()}, []
    for k, subject in subjects:
        own = Regressions(subject, column, steady_sensor)
        outputs = (replayers[x.learner].outputs(x, k, subject, own.signal.step) for x in families)
        evidence = own.evidence(outputs, at_reward)
        animals.append(
            _Animal(
                subject.label,
                own.signal.dof,
                own.reward_weight(),
                evidence,
                own.over_days,
                own.rewards_vary,
            )
        )
    return animals


def _oriented(units: list[_Animal], sign: str) -> tuple[list[_Animal], str]:
    """Units of opposite sign would cancel in a mean. Turns those that fall with reward, if it may.

    Also gives a sentence that says so.
    """
    responses = np.array([unit.reward.z.sum() for unit in units])
    falls = responses < -_PLAIN
    if not (falls.any() and (responses > _PLAIN).any()):
        return units, ""
    some = f"Of the {len(units)} units, {falls.sum()} fell as reward rose"
    if sign != "any":
        return units, f"{some}, which cancels others' evidence; sign='any' would turn them."

    def turned(weight: Weight) -> Weight:
        return weight._replace(z=-weight.z, of_reward=-weight.of_reward)

    return [
        x._replace(reward=turned(x.reward), evidence=Evidence._make(map(turned, x.evidence)))
        if is_inverted
        else x
        for x, is_inverted in zip(units, falls, strict=True)
    ], f"{some}, and had their sign turned."


def _pooled(study: Study, units: Sequence[_Animal]) -> list[_Animal]:
    """Each animal's mean over its units, block by block, since they may share their noise."""
    by_animal: dict[Label, list[_Animal]] = {}
    for unit in units:
        by_animal.setdefault(study.animal_of(unit.label), []).append(unit)

    def mean(weights: Sequence[Weight]) -> Weight:
        return Weight._make(map(_mean_by_block, zip(*weights, strict=True)))

    return [
        _Animal(
            label,
            round(np.mean([x.n for x in own])),
            mean([x.reward for x in own]),
            Evidence._make(map(mean, zip(*(x.evidence for x in own), strict=True))),
            any(x.over_days for x in own),
            any(x.rewards_vary for x in own),
        )
        for label, own in by_animal.items()
    ]


def _mean_by_block(units: Sequence[np.ndarray]) -> np.ndarray:
    most = max(map(len, units))
    return np.mean([np.pad(x, [(0, most - len(x)), (0, 0)]) for x in units], axis=0)


def _opposite_trends(study: Study, usable: Mapping[str, list[tuple[int, Subject]]]) -> set[str]:
    """The signals that change over days in the opposite way to one at another event."""
    directions = {}
    for column, subjects in usable.items():
        over_days = [x for _, x in subjects if drift_of(x, column) in ("shared", "none")]
        trends = [Regressions(x, column, steady_sensor=True).trends() for x in over_days]
        owners = [study.animal_of(x.label) for x in over_days]
        trends = [
            _mean_by_block([x for x, owner in zip(trends, owners, strict=True) if owner == animal])
            for animal in dict.fromkeys(owners)
        ]
        for sign in (1, -1) if trends else ():
            if judge([sign * x for x in trends], LEVEL).holds:
                directions[column] = sign
    return {
        column
        for pair in combinations(directions, 2)
        if directions[pair[0]] != directions[pair[1]] and len({study.signals[x] for x in pair}) == 2
        for column in pair
    }


class _Questions:
    """The animals' evidence on one signal. Variant 0 is the fixed expectation."""

    def __init__(
        self,
        animals: list[_Animal],
        families: Sequence[Family],
        at_reward: bool,
        sign: str,
        task: Task,
    ) -> None:
        self.families, self.at_reward, self.task = families, at_reward, task
        self.rates = np.concatenate([[np.nan], *(family.rates for family in families)])
        self.names = [FIXED, *(x.learner for x in families for _ in x.settings)]
        self.animals, self.sign = animals, 1.0
        self.left_out: dict[Label, str] = {}
        self._leave_out(brief(np.array([x.n for x in animals])), BRIEF)
        response = np.array([x.reward.z.sum() for x in self.animals])
        if sign == "any" and at_reward and np.median(response) < 0:
            self.sign = -1.0
        totals = self._totals("error" if at_reward else "learnt_ahead")
        far = odd(totals[:, np.argmax(np.median(totals**2, axis=0))], 1.0)
        if at_reward:  # a dead or inverted channel; a stronger one is no fault
            weak = response * np.sign(np.median(response)) < 0.2 * abs(np.median(response))
            far |= odd(response, 1.0) & weak
        self._leave_out(far, ODD)

    def _leave_out(self, which: np.ndarray, why: str) -> None:
        self.left_out |= {x.label: why for x, out in zip(self.animals, which, strict=True) if out}
        self.animals = [x for x in self.animals if x.label not in self.left_out]

    def _weights(self, kind: str) -> list[Weight]:
        own: list[Weight] = [getattr(animal.evidence, kind) for animal in self.animals]
        return [
            Weight(self.sign * x.z, self.sign * np.nan_to_num(x.of_reward), x.unit) for x in own
        ]

    def _totals(self, kind: str) -> np.ndarray:
        """Animals x variants."""
        return np.array([x.z.sum(axis=0) for x in self._weights(kind)])

    def answer(self, column: str) -> Conclusion:
        rpe, is_ambiguous = self._rpe()
        learns = self._learns(is_ambiguous)
        learner, rates = ("", {}) if learns.answer == NO else self._own_rates(rpe, is_ambiguous)
        alpha = float(np.median(list(rates.values()))) if rates else np.nan
        return Conclusion(
            column,
            len(self.animals),
            learns,
            rpe=rpe,
            alpha=alpha,
            left_out=self.left_out,
            rates=rates,
            rates_under=learner,
            twins=self._twins(),
        )

    def _twins(self) -> set[tuple[str, str]]:
        """The pairs of learners whose errors at this event are the same at every setting."""
        totals, names = self._totals("rpe"), np.array(self.names)
        own = {name: totals[:, names == name] for name in self.names[1:]}
        return {
            (a, b)
            for a, b in permutations(own, 2)
            if own[a].shape == own[b].shape and np.allclose(own[a], own[b], atol=1e-3)
        }

    def _subtraction(self, kind: str) -> tuple[int, Answer]:
        """The expectation that fits best, and how much of it is subtracted."""
        weights = self._weights(kind)
        fit = self._totals(kind) ** 2
        if not self.at_reward:  # where the value ahead is part of the expectation's model too
            fit += self._totals("learnt_ahead") ** 2
        best = int(np.argmax(fit.sum(axis=0)))
        evidence = [-x.z for x in weights]
        claim = judge(evidence, LEVEL, best, searched=True)
        # A slow learner's values are still far from the rewards, which inflates their weight.
        if (
            self.rates[best] < _SLOWEST_BOUNDED
            and (fixed := judge(evidence, LEVEL, 0, searched=True)).holds
        ):
            best, claim = 0, fixed
        effect = ratio(
            [-x.z[:, best] for x in weights], [x.of_reward[:, best] for x in weights], claim.scope
        )
        return best, Answer(effect=effect, claim=claim, against=self.names[best])

    def _rpe(self) -> tuple[Answer, bool]:
        """Also, whether only the previous reward is subtracted, which has two accounts."""
        weights, (best, answer) = self._weights("error"), self._subtraction("error")
        assert answer.claim is not None
        worse = [x.z for x in self._weights("after_worse")]
        responds = judge([x.of_reward for x in weights], _AGAINST, best).holds
        subtracts = answer.claim.holds and responds and answer.effect.estimate >= _LEAST_RATIO
        if subtracts and not judge(worse, 2.5 * LEVEL, best).holds:
            whose = "reward's" if self.at_reward else "the new value's"
            return replace(answer, answer=YES, reason=whose), False
        if not self.at_reward:
            reason = (
                "this event brings no reward, so there is only a value to rise with, and no "
                "varying value from before it is seen to be subtracted"
            )
            return replace(answer, reason=reason), False

        reward = [self.sign * x.reward.z for x in self.animals]
        if not any(x.any() for x in reward):
            reason = "the reward never varies apart from the drift and the choice"
            return replace(answer, reason=f"{reason}; {self.task.to_vary_reward}"), False
        wrong_signs = {
            "it falls as reward rises (if its sign is inverted, flip it or say sign='any')": (
                judge([-x for x in reward], LEVEL / 2)
            ),
            "it rises with the expectation, as a value does": (
                judge([x.z for x in weights], LEVEL / 2, best, searched=True)
            ),
            "after the worse outcomes it rises with the expectation, as surprise does": (
                judge(worse, LEVEL / 2, best, searched=True)
            ),
        }
        for reason, claim in wrong_signs.items():
            if claim.holds:
                return replace(answer, answer=NO, reason=reason, claim=claim), False
        if not judge(reward, _AGAINST).holds:
            return replace(answer, reason="it is not seen to respond to reward"), False

        hinted = (
            one_sided(-self._totals("error"))[best] < LEVEL
            and answer.effect.estimate >= _LEAST_RATIO
        )
        if (bounded := self._below_half()).holds and not hinted:
            reason = "at every rate from 0.08 to 1, less than half of the expectation is subtracted"
            return replace(answer, answer=NO, reason=reason, claim=bounded), False
        variant, loose = self._subtraction("no_previous")
        if loose.claim and loose.claim.holds and not answer.claim.holds:
            if variant == 0:
                reason = "the fixed expectation cannot be told from the side; vary which side pays"
                return replace(loose, reason=reason), False
            if loose.effect.estimate > _HALF:
                reason = (
                    f"{loose.effect.estimate:.0%} of the previous reward is subtracted, which is "
                    "either a prediction error at a rate near 1 or spill-over from the previous "
                    "response; a second cue, or longer pauses, would separate them"
                )
                return replace(loose, reason=reason), True
        return replace(answer, reason=f"the expectation's weight is too uncertain; {_MORE}"), False

    def _below_half(self) -> Claim:
        """A fast learner is bounded without the previous reward, which could hide it."""
        is_slow = self.rates < _FAST
        pairs = zip(self._weights("error"), self._weights("no_previous"), strict=True)
        weights = [Weight._make(np.where(is_slow, *pair)) for pair in pairs]
        measured = np.mean([x.unit.any(axis=0) for x in weights], axis=0) > 0.5
        # A fixed expectation counts only if it is felt. Else it may differ by chance alone.
        felt = judge([-x.z[:, :1] for x in weights], _AGAINST).holds
        tried = (
            measured
            & ~(self.rates < _SLOWEST_BOUNDED)
            & np.append(felt, np.ones(len(measured) - 1, bool))
        )
        if not tried.any():
            return Claim(False, 1.0, "", 0)
        return judge([(x.z + _HALF * x.of_reward)[:, tried] for x in weights], _AGAINST)

    def _learns(self, is_ambiguous: bool) -> Answer:
        """The learner's term may have either sign: a value is learnt as much as an error is."""
        pairs = zip(self._weights("learnt"), self._weights("learnt_ahead"), strict=True)
        weights = [(np.hstack([a.z, b.z]), np.hstack([a.unit, b.unit])) for a, b in pairs]
        measured = np.mean([unit.any(axis=0) for _, unit in weights], axis=0) > 0.5
        if not measured.any():
            return Answer(reason=_LIKE_DRIFT.format(self.task.to_vary_reward))
        z = [np.hstack([own[:, measured], -own[:, measured]]) for own, _ in weights]
        unit = [np.tile(own[:, measured], 2) for _, own in weights]
        totals = np.array([own.sum(axis=0) for own in z])
        best = int(np.argmax(totals.sum(axis=0)))
        claim = judge(z, LEVEL, best, searched=True)
        if self.task.carries_over and claim.scope == POPULATION:
            claim = claim._replace(n_alone=_n_confirming(z))
        effect = ratio([x[:, best] for x in z], [x[:, best] for x in unit], claim.scope)
        name = np.tile(np.tile(self.names, 2)[measured], 2)[best]
        answer = Answer(effect=effect, claim=claim, against=str(name))
        if claim.holds:
            return replace(answer, answer=YES)
        if is_ambiguous:
            return replace(answer, reason="only the previous reward is felt")
        if not any(animal.rewards_vary for animal in self.animals):
            return replace(answer, reason=_LIKE_DRIFT.format(self.task.to_vary_reward))
        small = judge(
            [_SMALL_CORRELATION * u - x for x, u in zip(z, unit, strict=True)], _AGAINST / 2
        )
        if small.holds and claim.p > 0.2:
            reason = f"no learner's value has a partial correlation with it of {_SMALL_CORRELATION}"
            return replace(answer, answer=NO, reason=reason, claim=small)
        return replace(answer, reason=f"a learnt value's weight is too uncertain; {_MORE}")

    def _own_rates(self, rpe: Answer, is_ambiguous: bool) -> tuple[str, dict[Label, float]]:
        """The learner that suits the signal alone, and each animal's rate under it.

        The readout is the RPE; or where its two weights plainly differ, one with each free.
        """
        if is_ambiguous:  # as a covariate, the previous reward would drag the rate toward 0
            fit = -self._totals("no_previous")
        elif self.at_reward and (rpe.effect.high < 0.8 or rpe.effect.low > 1.25):
            fit = self._totals("error") * -np.sign(rpe.effect.estimate)
        else:
            fit = self._totals("rpe")
        fit = np.maximum(fit, 0) ** 2
        edges = 1 + np.cumsum([0, *(len(family.settings) for family in self.families)])
        parts = [slice(start, stop) for start, stop in pairwise(edges)]
        part = max(parts, key=lambda part: round(fit[:, part].max(axis=1).sum(), 6))
        if np.isnan(self.rates[part]).any():
            return "", {}
        return self.names[part.start], {
            animal.label: _peak(self.rates[part], own)
            for animal, own in zip(self.animals, fit[:, part], strict=True)
            if own.any()
        }


def _n_confirming(evidence: Sequence[np.ndarray]) -> int:
    """The animals in which the variant that suits the other animals best holds alone.

    Where learning lasts over days an animal's blocks are its few sessions, too few to pay for a
    search. The other animals' choice needs no such correction.
    """
    totals = np.array([blocks.sum(axis=0) for blocks in evidence])
    variants = np.argmax(totals.sum(axis=0) - totals, axis=1).tolist()
    return sum(judge([x], LEVEL, k).n_alone for x, k in zip(evidence, variants, strict=True))


def _peak(rates: np.ndarray, fit: np.ndarray) -> float:
    """The top of a parabola, in the logarithm of the rate, through the best three points."""
    k = int(np.argmax(fit))
    if k in (0, len(rates) - 1):
        return float(rates[k])
    curvature, slope, _ = np.polyfit(np.log(rates[k - 1 : k + 2]), fit[k - 1 : k + 2], 2)
    return float(np.exp(-slope / (2 * curvature))) if curvature < 0 else float(rates[k])
