"""From preferences to a choice. Stickiness, bias, ε and ties live here and nowhere else."""

import math
from collections.abc import Callable
from typing import Any

from neurorl.engine.chance import uniform
from neurorl.engine.compiler import unchecked
from neurorl.engine.dual import add_outer, matters, value
from neurorl.engine.learner import Number

_TINY = 1e-100


def make_weigh(preference: Callable[..., Number]) -> Callable[..., int]:
    @unchecked
    def weigh(run: Any, state: Any, options: Any, first: bool, policy: Any) -> int:
        """Fill `policy` with each option's probability, and return the favourite."""
        p, logits, n = run.p, run.logits, len(options)
        place, top = 0, -math.inf
        for k in range(n):
            action = options[k]
            logit = preference(p, run.m, state, int(action))
            if matters(p.stickiness):
                logit += p.stickiness * (first & (action == run.now.last_choice))
            if matters(p.bias):
                logit += p.bias * (first & (action == 1))
            logits[action] = logit
            place = k if value(logit) > top else place
            top = max(top, value(logit))

        # Odds against the favourite cannot overflow, and its own need no exponential.
        favourite, total = options[place], 1.0
        policy[favourite] = 1.0
        for k in range(1, n):
            action = options[k if k != place else 0]
            gap = logits[action] - logits[favourite]
            odds = 1.0 * (gap == 0) if run.greedy else math.exp(gap)
            policy[action] = odds
            total += odds
        share = 1 / total
        for k in range(n):
            if matters(p.epsilon):
                policy[options[k]] = (1 - p.epsilon) * share * policy[options[k]] + p.epsilon / n
            else:
                policy[options[k]] *= share
        return favourite

    return weigh


@unchecked
def draw(rng: Any, options: Any, policy: Any) -> int:
    left, place = uniform(rng), 0
    for k in range(len(options) - 1):
        left -= value(policy[options[k]])
        place += left >= 0
    return options[place]


@unchecked
def log_probability(run: Any, policy: Any, action: int, favourite: int) -> Number:
    if policy[action] > _TINY or run.greedy:
        return math.log(policy[action])
    return run.logits[action] - run.logits[favourite] + math.log(policy[favourite])


@unchecked
def score(run: Any, options: Any, policy: Any, action: int, favourite: int) -> None:
    """Add a choice to the log-likelihood, its gradient and the Fisher information."""
    # Probabilities are multiplied up, so that one logarithm serves hundreds of choices.
    if policy[action] > _TINY:
        run.pending[0] *= policy[action]
    else:
        run.loglik[0] += log_probability(run, policy, action, favourite)
    if run.pending[0] < _TINY:
        settle(run)
    for k in range(len(options)):
        chance = policy[options[k]]
        add_outer(run.information, 1 / (value(chance) + _TINY), chance)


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
