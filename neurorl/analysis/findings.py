"""What a comparison of learners means, in plain words. Each claim of a win is a test's result."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from neurorl._checks import Label, counted, listing
from neurorl.analysis.comparison import Comparison
from neurorl.data.dataset import Dataset
from neurorl.evaluation.significance import two_sample
from neurorl.evaluation.verdict import p_in_words
from neurorl.fitting.fit import Fit

_LEARNER_FREE = {"reward": "reward alone", "state": "a fixed mean for each state"}
_READOUTS = {
    "rpe": "the prediction error of {}",
    "value": "the value learnt by {}",
    "mixture": "a mixture of the value and the prediction of {}",
}
_OPEN = "cannot be told apart from"
_SHORT_SESSION, _FEW_SUBJECTS = 100, 8


def learner_models(comparison: Comparison, target: Label) -> list[str]:
    """The models that have a learner, best first."""
    ranked = [x for first in comparison.ranking(target) for x in comparison.merged[target][first]]
    return [name for name in ranked if _labels(comparison, name)[0]]


def _labels(comparison: Comparison, model: str) -> tuple[str, str]:
    """A model's learner and readout."""
    table = comparison.scores.table
    learner, readout = table.loc[table["model"] == model, ["learner", "readout"]].fillna("").iloc[0]
    return learner, readout


def on_target(comparison: Comparison, target: Label) -> str:
    models, groups = learner_models(comparison, target), comparison.merged[target]
    best, of_choices = models[0], target == "choices"
    group = groups[comparison.representative(best, target)]
    twins = list(dict.fromkeys(_labels(comparison, x)[0] for x in group if x in models))
    readout = _labels(comparison, best)[1]
    what = _READOUTS.get(readout, f"{readout} of {{}}" if readout else "{}").replace(
        "{}", " or ".join(twins)
    )
    words = {"state": "a fixed policy for each state"} if of_choices else _LEARNER_FREE
    tests = {text: comparison.pair(best, name, target) for name, text in words.items()}
    subject = "The choices are" if of_choices else "The signal is"

    if len(comparison.scores.values[target][best]) == 1:
        leader = words.get(comparison.ranking(target)[0], what)
        return (
            f"The highest score is that of {leader}, but one animal gives no test, so the models "
            "cannot be told apart."
        )
    # Beating a rival that overfits is no merit in a model that itself predicts nothing.
    baseline = "uniform choice" if of_choices else "the nuisance terms alone"
    hurdles = tests | {baseline: _against_zero(comparison, best, target)}
    failed = [
        f"makes the same predictions as {text}"
        if test["test"] == "same predictions"
        else f"{_OPEN if pd.isna(test['better']) else 'is beaten by'} {text} "
        f"({p_in_words(test['p_adjusted'])})"
        for text, test in hurdles.items()
        if test["better"] != best
    ]
    if failed:
        leader = words.get(comparison.ranking(target)[0], "")
        standing = " and ".join(failed)
        if all(x.startswith(_OPEN) for x in failed):
            standing = standing.replace(f" and {_OPEN} ", " or from ")
        highest = f"; {leader} has the highest score" if leader else ""
        return (
            f"These data do not show that a learning rule is needed{highest}. The best model with "
            f"a learner is {what}, which {standing}."
        )
    wins = [f"{text} ({p_in_words(test['p_adjusted'])})" for text, test in tests.items()]
    sentences = [f"{subject} best explained by {what}, which beats {listing(wins)}."]
    if len(twins) > 1:
        sentences.append(f"Here {listing(twins)} make the same predictions.")
    return " ".join([*sentences, *_against_rivals(comparison, target, models, twins)])


def _against_zero(comparison: Comparison, model: str, target: Label) -> dict[str, Any]:
    """Like a row of `pairs`. A claim must pass this as well as those, so it needs no adjustment."""
    scores = comparison.scores.values[target][model]
    test = two_sample(scores, 0 * scores, "paired")
    ahead = model if test.direction > 0 else "baseline"
    better = ahead if test.p <= comparison.options.alpha else None
    return {"test": "paired", "p_adjusted": test.p, "better": better}


def _against_rivals(
    comparison: Comparison, target: Label, models: list[str], twins: list[str]
) -> Iterator[str]:
    best = models[0]
    leaders = {_labels(comparison, x)[0]: x for x in reversed(models)}
    by_outcome: dict[bool, list[str]] = {True: [], False: []}
    for learner, model in leaders.items():
        if learner not in twins:
            test = comparison.pair(best, model, target)
            by_outcome[test["better"] == best].append(
                f"{learner} ({p_in_words(test['p_adjusted'])})"
            )
    if by_outcome[True]:
        yield f"It beats {listing(by_outcome[True])}."
    if by_outcome[False]:
        yield f"It cannot be told apart from {listing(by_outcome[False])}."
    learner, readout = _labels(comparison, best)
    if readout in ("value", "mixture") and f"{learner}:rpe" in models:
        test = comparison.pair(best, f"{learner}:rpe", target)
        how = "fits worse" if test["better"] == best else "cannot be told apart from it"
        yield f"That learner's pure prediction error {how} ({p_in_words(test['p_adjusted'])})."


def doubts(
    data: Dataset, fits: Mapping[str, Fit], comparison: Comparison, signals: Mapping[str, str]
) -> Iterator[str]:
    n = len(data.subjects)
    if 1 < (n_scored := comparison.scores.table["subject"].nunique()) < _FEW_SUBJECTS:
        yield (
            f"With {n_scored} animals only large and consistent differences pass the tests, so "
            '"cannot be told apart" is no evidence that two models are equal.'
        )
    if data.n_missed:
        yield f"Trials without a choice were skipped: {data.n_missed:,}."
    lengths = pd.Series(data.session).value_counts()
    if signals and lengths.median() < _SHORT_SESSION:
        yield (
            f"A typical session has {lengths.median():.0f} trials. Removing drift from sessions so "
            "short also removes much of the learning, which costs power."
        )
    for name in dict.fromkeys(learner_models(comparison, x)[0] for x in comparison.merged):
        notes = pd.Series(fits[name].diagnostics.notes).explode()
        if counts := notes.value_counts().to_dict():
            listed = [f"{note} ({k} of {counted(n, 'animal')})" for note, k in counts.items()]
            yield f"In {name}: {'; '.join(listed)}."
    for signal in (x for x in signals if x in comparison.merged):
        yield from _about_weights(signal, fits, learner_models(comparison, signal)[0])


def _about_weights(signal: str, fits: Mapping[str, Fit], best: str) -> Iterator[str]:
    mixture = fits.get(f"{fits[best].learner}:mixture")
    if mixture is None:
        return
    weights = mixture.signals[mixture.signals["signal"] == signal]
    value, prediction = weights[["reward_weight", "prediction_weight"]].median()
    if value < 0:
        yield (
            f"{signal} falls as value rises (median weight {value:.2g} in {mixture.name}). If its "
            "sign is inverted, flip it or allow negative gains with --sign any."
        )
    elif not 0.5 * value <= -prediction <= 2 * value:
        yield (
            f"A prediction error needs weights of like size and opposite sign, but {signal} has "
            f"medians of {value:.2g} on value and {prediction:.2g} on prediction in {mixture.name}."
        )
