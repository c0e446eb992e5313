"""From preferences to a choice. Habits, ε and ties live here and nowhere else.

`logits` and `probabilities` have an entry for each of a state's options, in their order.
"""

import math
from collections.abc import Callable
from typing import Any

from neurorl.engine._numba.compiler import unchecked
from neurorl.engine._numba.dual import add_outer, either, gradient_of, matters, value
from neurorl.engine.learner import Number
from neurorl.engine.rng import uniform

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
            if matters(p.choice_kernel) and first:
                logit += p.choice_kernel * run.recent_choices[options[k]]
            logits[k] = logit

    return prefer


@unchecked
def remember_choice(run: Any, action: int) -> None:
    """A trial's first choice. The choice kernel is each action's running share of those."""
    run.now.last_choice = action
    if matters(run.p.choice_kernel):
        recent = run.recent_choices
        for other in range(len(recent)):
            recent[other] += run.p.choice_kernel_rate * (1.0 * (other == action) - recent[other])


@unchecked
def forget_choices(run: Any) -> None:
    run.now.last_choice = -1
    for action in range(len(run.recent_choices)):
        run.recent_choices[action] = 0.0


@unchecked
def argmax(logits: Any, n: int) -> tuple[int, float]:
    """The place of the first largest logit, and its value."""
    index, top = 0, value(logits[0])
    for k in range(1, n):
        index = k if value(logits[k]) > top else index
        top = max(top, value(logits[k]))
    return index, top


@unchecked
def softmax(epsilon: Number, greedy: bool, logits: Any, n: int, probabilities: Any) -> None:
    # Odds against the first option save an exponential; against the favourite they cannot overflow.
    top, base, total = argmax(logits, n)[1], logits[0], 1.0
    probabilities[0] = 1.0
    if greedy or top - value(base) > _SAFE_GAP:
        base = top
        total = probabilities[0] = 1.0 * (logits[0] == top) if greedy else math.exp(logits[0] - top)
    for k in range(1, n):
        probabilities[k] = 1.0 * (logits[k] == top) if greedy else math.exp(logits[k] - base)
        total += probabilities[k]
    share = 1 / total
    for k in range(n):
        if matters(epsilon):
            probabilities[k] = (1 - epsilon) * share * probabilities[k] + epsilon / n
        else:
            probabilities[k] *= share


@unchecked
def draw(rng: Any, probabilities: Any, n: int) -> int:
    left, index = uniform(rng), 0
    for k in range(n - 1):
        left -= value(probabilities[k])
        index += left >= 0
    return index


@unchecked
def entry_of(options: Any, action: int, numbers: Any) -> Number:
    """The action's entry in `numbers`."""
    entry = numbers[0]
    for k in range(1, len(options)):
        entry = either(options[k] == action, numbers[k], entry)
    return entry


@unchecked
def log_probability(
    greedy: bool, options: Any, action: int, logits: Any, probabilities: Any
) -> Number:
    probability = entry_of(options, action, probabilities)
    if probability > _TINY or greedy:
        return math.log(probability)
    likely = options[argmax(logits, len(options))[0]]
    gap = entry_of(options, action, logits) - entry_of(options, likely, logits)
    return gap + math.log(entry_of(options, likely, probabilities))


@unchecked
def add_choice(run: Any, options: Any, action: int, logits: Any, probabilities: Any) -> None:
    """Add a choice to the log-likelihood, its gradient and the information. Spoils `logits`."""
    # Probabilities are multiplied up, so that one logarithm serves hundreds of choices.
    product = run.pending[0] * value(entry_of(options, action, probabilities))
    if product > _TINY:
        run.pending[0] = product
    else:
        flush_product(run)
        run.loglik[0] += value(log_probability(run.greedy, options, action, logits, probabilities))
    # An option's score is the gradient of its log probability, and the information is the scores'
    # covariance, summed by Welford's method. In a plain softmax the logits' gradients are the
    # scores plus a constant.
    n = len(options)
    if run.greedy or matters(run.p.epsilon):
        for k in range(n):
            logits[k] = probabilities[k] * (1 / (value(probabilities[k]) + _TINY))
    mean, before = logits[0], value(probabilities[0])
    for k in range(1, n):
        own = value(probabilities[k])
        share = own if k == n - 1 else own / (own + before + _TINY)
        add_outer(run.information, before * share, logits[k] - mean, run.n_free)
        mean, before = mean + share * (logits[k] - mean), before + own
    run.loglik[0] += gradient_of(entry_of(options, action, logits) - mean)


@unchecked
def flush_product(run: Any) -> None:
    run.loglik[0] += math.log(run.pending[0])
    run.pending[0] = 1.0


@unchecked
def reset_loglik(run: Any) -> None:
    run.loglik[0], run.pending[0] = 0.0, 1.0
    for row in range(run.information.shape[0]):
        for column in range(run.information.shape[1]):
            run.information[row, column] = 0.0
