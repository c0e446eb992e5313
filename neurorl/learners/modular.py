from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from neurorl._checks import require_known
from neurorl.engine import (
    Array,
    Learner,
    Memory,
    Number,
    Parameter,
    Params,
    State,
    Step,
    Task,
    feature,
    n_features,
)
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine.parameters import COMMON
from neurorl.engine.tape import Tape
from neurorl.engine.task import ModularTask
from neurorl.learners import credit
from neurorl.learners.centring import CENTRING, centred
from neurorl.learners.identifiability import unidentifiable

LEAST_NOISE = 1e-4  # a variance, which keeps the gains defined where rewards are exact


def gm_sarsa(assign_credit: Callable[..., None]) -> Callable[..., tuple[Number, Number]]:
    """Each module learns by SARSA from its own share (Sprague & Ballard 2003)."""

    @unchecked
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        assign_credit(p, m, step.earners, step.reward)
        total_prediction = total_rpe = 0.0
        for k in range(n_features(step.state)):
            here, earner = feature(step.state, k), step.earners[k]
            module, share = m.owner[here], m.reward[earner]
            ahead = 0.0 if step.terminal else m.q[feature(step.next_state, k), step.next_action]
            prediction = m.q[here, step.action]
            rpe = centred(p, m, module, share) + p.gamma * ahead - prediction
            m.q[here, step.action] += p.alpha * rpe
            m.module[k], m.module_rpe[k] = module, rpe
            m.module_reward[k], m.module_variance[k] = share, m.variance[earner]
            total_prediction, total_rpe = total_prediction + prediction, total_rpe + rpe
        for k in range(n_features(step.state), len(m.module)):
            m.module[k] = -1.0
            m.module_rpe[k] = m.module_reward[k] = m.module_variance[k] = 0.0
        return total_prediction, total_rpe

    return learn


def _n_modules(task: Task) -> int:
    if isinstance(task, ModularTask):
        return len(task.modules)
    if task.n_features:
        raise ValueError(
            f"The features of {task.name} are not modules, so the learner 'modular' cannot split "
            "its reward. Use 'td' or 'sarsa', whose weights add, or a task like 'predator_prey'."
        )
    return 1  # a tabular task is one module


def _module_size(task: Task) -> int:
    return task.module_size if isinstance(task, ModularTask) else task.n_rows + 1


def _n_active(task: Task) -> int:
    return task.n_active or 1


def _true_shares(task: Task) -> np.ndarray:
    if not isinstance(task, ModularTask):
        raise ValueError(f"credit='known' needs a task with modules, which {task.name} is not.")
    return task.shares().ravel()


def _filter(size: Callable[[Task], int], *copies: Callable[[Task], int]) -> dict[str, Array]:
    """Kalman filters that start at mean 0 and covariance I. No parameter influences them."""
    return {
        "mean": Array(*copies, size, dtype=float),
        "covariance": Array(*copies, size, size, start=lambda t: np.eye(size(t)), dtype=float),
        "scratch": Array(size, dtype=float),
    }


_NO_VARIANCE = {"variance": Array("states", start=nan), "module_variance": Array(_n_active)}
_CREDIT: dict[str, tuple[Callable[..., None], dict[str, Array], dict[str, Parameter]]] = {
    "inverse_variance": (
        credit.inverse_variance,
        {},
        {"volatility": Parameter(0.001, free=False, knee=1e-4)},
    ),
    "fixed": (credit.fixed, _NO_VARIANCE, {"correction": Parameter(1.0, high=2.0, knee=0.05)}),
    "random_order": (
        credit.random_order,
        {**_NO_VARIANCE, "turn": Array(_n_active, dtype=int)},
        {"correction": Parameter(1.0, high=4.0, knee=0.05)},
    ),
    "kalman": (credit.kalman, _filter(lambda t: _n_modules(t) * _module_size(t)), {}),
    "chang": (credit.chang, _filter(lambda t: _module_size(t) + 1, _n_modules), {}),
    "known": (
        credit.known,
        {"reward": Array("states", start=_true_shares), "variance": Array("states")},
        {},
    ),
    "global": (credit.total_to_all, _NO_VARIANCE, {}),
}


class Modular(Learner):
    """Modules estimate their shares of one reward, learn from them, and add their action values.

    credit: how shares are estimated; the rules are in `credit.py`.

    `prediction` and `rpe` are sums over the active modules. For the k-th of them, `steps` has its
    number `module_k`, its `module_rpe_k`, and `module_reward_k` and `module_variance_k`, the
    estimate from which it learnt. Choice is ε-greedy, or softmax once `beta` is given or fitted.
    """

    name = "modular"
    policy = "auto"
    settings = {"credit": "inverse_variance"}
    parameters = {
        "epsilon": replace(COMMON["epsilon"], default=0.1),
        "centring": CENTRING,
    }
    arrays = {
        "q": Array("states", "actions", start="q0"),
        "reward": Array("states"),
        "variance": Array("states", start=1.0),
        "baseline": Array(_n_modules),
        "n_steps": Array(_n_modules, dtype=int),
        "owner": Array(
            "states", start=lambda task: np.arange(task.n_rows + 1) // _module_size(task), dtype=int
        ),
        "noise": Array(
            start=lambda task: max(getattr(task, "reward_noise", 0) ** 2, LEAST_NOISE), dtype=float
        ),
        **{
            name: Array(_n_active, emit=True)
            for name in ("module", "module_reward", "module_variance", "module_rpe")
        },
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        rule, arrays, parameters = _CREDIT[
            require_known("credit", self.settings["credit"], _CREDIT)
        ]
        self.learn = gm_sarsa(rule)
        self.arrays, self.parameters = self.arrays | arrays, self.parameters | parameters

    def __reduce__(self) -> Any:
        """Pickle the options, since `learn` is a closure."""
        return partial(type(self), name=self.name, policy=self.policy, **self.all_settings()), ()

    @staticmethod
    @unchecked
    def preference(p: Params, m: Memory, state: State, action: int) -> Number:
        total = 0.0
        for k in range(n_features(state)):  # unsigned indices skip the test for negative ones
            total += m.q[np.uintp(feature(state, k)), np.uintp(action)]
        return p.beta * total

    def cautions(self, task: Task, tape: Tape | None) -> list[str]:
        estimates = self.settings["credit"] not in ("known", "global")
        return unidentifiable(task, tape) if estimates and isinstance(task, ModularTask) else []
