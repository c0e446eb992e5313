"""Say in plain words what the tests found. Every claim of a win is read from the test's table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import Label, counted, listing
from neurorl.evaluation.planning import power, seeds_needed
from neurorl.evaluation.scores import Scores
from neurorl.evaluation.significance import TESTS, uses_pairs

ENOUGH_POWER = 0.8


class TestOptions(NamedTuple):
    """How the comparison was made."""

    test: str
    correction: str
    alpha: float
    effect_size: float  # the smallest that matters, for power
    interval: str


def p_in_words(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.{3 if 0.045 < p < 0.055 else 2}g}"


def ranking(leads: Mapping[Label, float], pairs: pd.DataFrame) -> list[Any]:
    """Best first by the given estimate, but never ahead of one that the tests found better."""
    beaten_by: dict[Label, set[Any]] = {name: set() for name in leads}
    for a, b, better in pairs[["a", "b", "better"]].dropna().itertuples(index=False):
        beaten_by[b if better == a else a].add(better)
    waiting, order = sorted(leads, key=lambda name: -leads[name]), []
    while waiting:
        unbeaten = (name for name in waiting if beaten_by[name].isdisjoint(waiting))
        order.append(next(unbeaten, waiting[0]))  # rank tests can go round in a circle
        waiting.remove(order[-1])
    return order


def _standing(
    best: Label, order: Sequence[Label], pairs: pd.DataFrame, pronoun: str = "It"
) -> tuple[list[str], bool]:
    """How the leader fared against each rival, and whether any pair is still undecided."""
    by_rival = {
        row.b if row.a == best else row.a: row
        for row in pairs.itertuples()
        if best in (row.a, row.b)
    }
    standings: dict[str, list[str]] = {"beats": [], "cannot be told apart from": [], "loses to": []}
    untested = []
    for rival in (name for name in order if name != best):
        row = by_rival[rival]
        if np.isnan(row.p_adjusted):
            untested.append(rival)
            continue
        how = {best: "beats", rival: "loses to"}.get(row.better, "cannot be told apart from")
        standings[how].append(f"{rival} ({p_in_words(row.p_adjusted)})")
    sentences = [
        f"{pronoun} {how} {listing(rivals, 10)}." for how, rivals in standings.items() if rivals
    ]
    if untested and sentences:
        sentences.append(f"One run is too few to test it against {listing(untested)}.")
    return sentences, bool(standings["cannot be told apart from"])


def _method(title: str, over: str, options: TestOptions, n_tests: int) -> str:
    how = (
        "not adjusted" if options.correction == "none" else f"{options.correction.title()}-adjusted"
    )
    adjusted = f", {how} for {n_tests} pairs" if n_tests > 1 else ""
    return f"P-values are from {title} over {over}{adjusted}."


def _sizes(sizes: Sequence[int], unit: str) -> str:
    least, most = min(sizes), max(sizes)
    return counted(most, unit) if least == most else f"{least:,} to {most:,} {unit}s"


def _power_in_words(
    scores: Scores, options: TestOptions, sizes: Sequence[int], n_tests: int, undecided: bool
) -> str:
    """For the effect that was named beforehand: power at the observed one only restates p."""
    keywords: dict[str, Any] = {
        "alpha": options.alpha / (1 if options.correction == "none" else n_tests),
        "paired": uses_pairs(options.test, scores.paired),
    }
    n, unit = min(size for size in sizes if size > 1), scores.keys.unit
    chance = power(options.effect_size, n, **keywords)
    percent = "over 99%" if chance > 0.99 else f"{chance:.0%}"
    words = f"a t-test has {percent} power for a difference of {options.effect_size:g} SD"
    if chance >= ENOUGH_POWER:
        return f"With {counted(n, unit)}, {words}."
    needed = seeds_needed(options.effect_size, ENOUGH_POWER, **keywords)
    warning = ""
    if undecided:
        warning = f"There are too few {unit}s to conclude anything about the undecided pairs. "
    return f"{warning}With {counted(n, unit)}, {words}; {ENOUGH_POWER:.0%} takes {needed:,}."


def _one_only(unit: str) -> str:
    return f"One {unit} gives estimates without tests or intervals: too few {unit}s to conclude."


def group_verdict(
    scores: Scores,
    group: Label,
    merged: Mapping[Label, list[Any]],
    pairs: pd.DataFrame,
    options: TestOptions,
) -> str:
    """The verdict on one task or target. `pairs` holds its rows alone."""
    kind, _, unit = scores.keys
    values = {name: scores.values[group][name] for name in merged}
    order = ranking({name: x.mean() for name, x in values.items()}, pairs)
    best, sizes = order[0], [len(x) for x in values.values()]
    mean, n_tests = values[best].mean(), int(pairs["p"].count())
    sentences, undecided = _standing(best, order, pairs, "Each" if merged[best][1:] else "It")
    leaders, joint = listing(merged[best], 20), len(merged[best]) > 1
    score = f"a mean score of {mean:.4g}"
    if len(order) == 1:
        opening = f"{best} has {score}, and there is no distinct {kind} to test it against."
    elif (pairs["better"] == best).sum() == len(order) - 1:
        opening = f"{leaders} {'are jointly' if joint else 'is'} best, with {score}."
    else:
        opening = f"No {kind} is clearly best. {leaders} lead{'s' * (not joint)}, with {score}."
    twins = [f"{listing(x, 20)} make the same predictions." for x in merged.values() if x[1:]]
    sentences = [opening, *sentences, *twins]
    if n_tests:
        sentences.append(_method(TESTS[options.test].title, _sizes(sizes, unit), options, n_tests))
        sentences.append(_power_in_words(scores, options, sizes, n_tests, undecided))
    elif min(sizes) == 1:
        sentences.append(_one_only(unit))
    return " ".join(sentences)


def across_tasks(improvement: pd.DataFrame, names: Sequence[Label]) -> dict[Label, float]:
    """Each algorithm's chance of beating a random rival's run on a random task."""
    chances = pd.concat(
        [improvement.set_index("a")["estimate"], 1 - improvement.set_index("b")["estimate"]]
    )
    return chances.groupby(level=0, sort=False).mean().reindex(names, fill_value=0.5).to_dict()


def _ahead_by_means(scores: Scores, best: Label, pairs: pd.DataFrame) -> list[str]:
    """The rivals that the means favour over the leader by ranks, as when it sometimes fails."""
    sentences, group = [], scores.keys.group
    for rival in (name for name in scores.names if name != best):
        rows = pairs[pairs["a"].isin([best, rival]) & pairs["b"].isin([best, rival])]
        lead = rows["difference"].where(rows["a"] == rival, -rows["difference"])
        won, lost = (int((rows["better"] == name).sum()) for name in (rival, best))
        if won > lost or (won == lost and (lead > 0).sum() > (lead < 0).sum()):
            sentences.append(
                f"But {rival} has the higher mean score on {(lead > 0).sum()} of "
                f"{counted(len(rows), group)}, and the tests on single {group}s favour it on "
                f"{won} and {best} on {lost}."
            )
    return sentences


def overall_verdict(
    scores: Scores, improvement: pd.DataFrame, pairs: pd.DataFrame, options: TestOptions
) -> list[str]:
    """Across tasks, by ranks within each so that their scales do not matter; then task by task."""
    kind, group, unit = scores.keys
    tasks = counted(len(scores.groups), group)
    sizes = [len(x) for values in scores.values.values() for x in values.values()]
    if len(scores.names) == 1:
        alone = (
            f"{scores.names[0]} ran on {tasks}, and there is no other {kind} to test it against."
        )
        return [f"{alone} {_one_only(unit)}" if min(sizes) == 1 else alone]
    chances = across_tasks(improvement, scores.names)
    order = ranking(chances, improvement)
    best, n_tests = order[0], int(improvement["p"].count())
    against = _ahead_by_means(scores, best, pairs)
    clear = (improvement["better"] == best).sum() == len(order) - 1 and not against
    standing, _ = _standing(best, order, improvement, "By ranks, it" if against else "It")
    sentences = [
        f"Across {tasks}, "
        + (f"{best} is best:" if clear else f"no {kind} is clearly best. {best} leads:"),
        f"its {unit}s beat a rival's {chances[best]:.0%} of the time.",
        *standing,
        *against,
    ]
    if not n_tests:
        return [" ".join([*sentences, _one_only(unit)])]
    title = f"the Mann-Whitney test, stratified by {group},"
    sentences.append(_method(title, f"{_sizes(sizes, unit)} a {group}", options, n_tests))
    told = f"{pairs['better'].count():,} of {counted(int(pairs['p'].count()), 'pair')}"
    within = (
        f" (adjusted within each {group})"
        if options.correction != "none" and len(order) > 2
        else ""
    )
    each = f"{group.title()} by {group}, {TESTS[options.test].title} tells apart {told}{within}."
    return [
        " ".join(sentences),
        f"{each} {_power_in_words(scores, options, sizes, n_tests, pairs['better'].hasnans)}",
    ]


def cautions(scores: Scores, options: TestOptions) -> list[str]:
    """What the methods are known to get wrong on such a table."""
    fewest = min(len(x) for values in scores.values.values() for x in values.values())
    notes = []
    if scores.paired and not uses_pairs(options.test, True):
        notes.append(
            "The same subjects are under each model, but this test ignores the pairing and so "
            "loses power."
        )
    if 1 < fewest < 5 and (scores.paired or len(scores.groups) < 10):
        notes.append(
            f"With only {counted(fewest, scores.keys.unit)}, the bootstrap intervals can be too "
            "narrow. Five or more are safer."
        )
    typical = scores.table["score"].median()
    if not scores.paired and len(scores.groups) > 1 and not -1 <= typical <= 10:
        notes.append(
            "The scores do not look normalised, so the aggregates and profiles weigh each task by "
            "its scale; set normalise (--normalise). The tests do not depend on it."
        )
    if options.test == "bootstrap" and fewest < 50:
        notes.append(
            f"Below about 50 {scores.keys.unit}s the bootstrap test finds too many differences "
            "(13% in place of 5% with five). Prefer a t-test or the permutation test."
        )
    return notes
