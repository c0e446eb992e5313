"""From preferences to a choice. Stickiness, bias, ε and ties live here and nowhere else.

`logits` and `chances` have an entry for each of a state's options, in their order.
"""

import math
from collections.abc import Callable
from typing import Any

from neurorl.engine.chance import uniform
from neurorl.engine.compiler import unchecked
from neurorl.engine.dual import add_outer, either, matters, value
from neurorl.engine.learner import Number

_TINY = 1e-100
_SAFE_GAP = 100.0  # odds of up to e¹⁰⁰ leave room for their gradients


def make_prefer(preference: Callable[..., Number]) -> Callable[..., None]:
    @unchecked
    def prefer(run: Any, state: Any, options: Any, first: bool, logits: Any) -> None:
        p = run.p
        for k in range(len(options)):
            logit = preference(p, run.m, state, int(options[k]))
            if matters(p.stickiness):
                logit += p.stickiness * (first & (options[k] == run.now.last_choice))
            if matters(p.bias):
                logit += p.bias * (first & (options[k] == 1))
            logits[k] = logit

    return prefer


@unchecked
def favourite(logits: Any, n: int) -> tuple[int, float]:
    """The place of the first largest logit, and its value."""
    place, top = 0, value(logits[0])
    for k in range(1, n):
        place = k if value(logits[k]) > top else place
        top = max(top, value(logits[k]))
    return place, top


@unchecked
def weigh(epsilon: Number, greedy: bool, logits: Any, n: int, chances: Any) -> None:
    # Odds against the first option save an exponential; against the favourite they cannot overflow.
    top, base, total = favourite(logits, n)[1], logits[0], 1.0
    chances[0] = 1.0
    if greedy or top - value(base) > _SAFE_GAP:
        base = top
        total = chances[0] = 1.0 * (logits[0] == top) if greedy else math.exp(logits[0] - top)
    for k in range(1, n):
        chances[k] = 1.0 * (logits[k] == top) if greedy else math.exp(logits[k] - base)
        total += chances[k]
    share = 1 / total
    for k in range(n):
        if matters(epsilon):
            chances[k] = (1 - epsilon) * share * chances[k] + epsilon / n
        else:
            chances[k] *= share


@unchecked
def draw(rng: Any, chances: Any, n: int) -> int:
    left, place = uniform(rng), 0
    for k in range(n - 1):
        left -= value(chances[k])
        place += left >= 0
    return place


@unchecked
def taken(options: Any, action: int, numbers: Any) -> Number:
    """The action's entry in `numbers`."""
    found = numbers[0]
    for k in range(1, len(options)):
        found = either(options[k] == action, numbers[k], found)
    return found


@unchecked
def log_chance(greedy: bool, options: Any, action: int, logits: Any, chances: Any) -> Number:
    chance = taken(options, action, chances)
    if chance > _TINY or greedy:
        return math.log(chance)
    likely = options[favourite(logits, len(options))[0]]
    gap = taken(options, action, logits) - taken(options, likely, logits)
    return gap + math.log(taken(options, likely, chances))


@unchecked
def score(run: Any, options: Any, action: int, logits: Any, chances: Any) -> None:
    """Add a choice to the log-likelihood, its gradient and the Fisher information."""
    # Probabilities are multiplied up, so that one logarithm serves hundreds of choices.
    product = run.pending[0] * taken(options, action, chances)
    if product > _TINY:
        run.pending[0] = product
    else:
        settle(run)
        run.loglik[0] += log_chance(run.greedy, options, action, logits, chances)
    # A choice among n options is n - 1 choices between one option and those before it.
    before = chances[0]
    for k in range(1, len(options)):
        own, rest = value(chances[k]), value(before)
        contrast = rest * chances[k] - own * before
        add_outer(run.information, 1 / (own * rest * (own + rest) + _TINY), contrast)
        before += chances[k]


@unchecked
def settle(run: Any) -> None:
    run.loglik[0] += math.log(run.pending[0])
    run.pending[0] = 1.0


@unchecked
def reset_score(run: Any) -> None:
    run.loglik[0], run.pending[0] = 0.0, 1.0
    for row in range(run.information.shape[0]):
        for column in range(run.information.shape[1]):
            run.information[row, column] = 0.0
