"""How a learning rule is declared."""

from collections.abc import Callable
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

from neurorl.engine.catalogue import hook_of
from neurorl.engine.fingerprint import Fingerprint, plain_function
from neurorl.engine.parameters import COMMON, OF_THE_POLICY, Parameter
from neurorl.engine.tape import Tape
from neurorl.engine.task import Task
from neurorl.schema.messages import require_count, require_known

Number = Any  # a float, or a dual number during a fit
Params = Any  # `p`: the parameters and settings, by name
Memory = Any  # `m`: the declared arrays by name, and the rule's random stream `m.rng`
State = Any  # see states.py

HOOKS = {
    "start": "p, m",
    "plan": "p, m, state, options",
    "preference": "p, m, state, action",
    "learn": "p, m, step",
}
POLICIES = ("softmax", "greedy", "auto")


class Step(NamedTuple):
    """One transition. Tables read 0 at the state after a terminal step."""

    state: State
    action: int
    reward: float
    next_state: State
    next_action: int  # a rule that reads this or `next_policy` chooses before it updates
    options: Any  # the actions available in `state`
    next_options: Any
    policy: Any  # policy[a]: the probability with which each option was chosen
    next_policy: Any
    terminal: bool
    truncated: bool  # the trial was cut short, so `next_state` still has value
    event: int
    earners: Any  # the table rows that earned the reward
    trace: Any


class Array:
    """An array in a rule's memory.

    Each dimension is a number, "states", "actions", a setting's name or a function of the task.
    "states" has one more row than the task has, for the state between trials. With no dimension
    the array has one entry, `m.name[0]`.

    start: a number, a parameter's name, or a function that takes the task and gives an array.
    dtype: `float` or `int` for an array that no parameter influences; it then carries no gradient.
    emit: copy it, after every step, to columns of `steps` (`name`, or `name_0`, `name_1`, ...).
    """

    def __init__(
        self,
        *shape: int | str | Callable[[Any], int],
        start: float | str | Callable[[Any], Any] = 0.0,
        dtype: type | None = None,
        emit: bool = False,
    ) -> None:
        if dtype is not None and (emit or isinstance(start, str)):
            raise ValueError("An array that is emitted or starts at a parameter takes no dtype.")
        self.shape, self.start, self.dtype, self.emit = shape or (1,), start, dtype, emit


class Learner:
    """A learning rule: subclass this and write plain functions, without `self`.

    `learn(p, m, step)` updates the memory and returns `prediction, rpe`.
    `preference(p, m, state, action)` gives an action's logit. Without it the rule has no policy.
    `start(p, m)`, if present, runs whenever learning restarts, after the arrays are filled.
    `plan(p, m, state, options)`, if present, runs before each choice among several options.

    The common parameters that the rule mentions need no declaring; others go in `parameters`.
    `settings` holds the defaults of unfitted numbers, which are keywords of the constructor.
    `policy` is "softmax", "greedy" (ties at random) or "auto" (softmax if `beta` is given or
    fitted, and then without the default `epsilon`). A share `epsilon` of choices is random.
    """

    name: str = ""
    policy: str = "softmax"
    has_likelihood: bool = True  # False where choices are a step function of the parameters
    parameters: dict[str, Parameter] = {}
    settings: dict[str, Any] = {}
    at_least: dict[str, int] = {}  # the least value of a whole-number setting, if not 0
    arrays: dict[str, Array] = {"q": Array("states", "actions", start="q0")}

    def __init__(self, *, name: str = "", policy: str = "", **settings: Any) -> None:
        settings = {key: self._checked(key, given) for key, given in settings.items()}
        self.policy = require_known("policy", policy or self.policy, POLICIES)
        changed = [f"{k}={v}" for k, v in settings.items() if v != self.settings[k]]
        changed += [f"policy={policy}"] * (self.policy != type(self).policy)
        # A subclass is another model, so it does not inherit its parent's name.
        family = vars(type(self)).get("name") or type(self).__name__
        self.name = name or family + (f"({', '.join(changed)})" if changed else "")
        self.settings = self.settings | settings

    def _checked(self, name: str, given: Any) -> Any:
        """A setting keeps the type of its default."""
        kind = type(self.settings[require_known("setting", name, self.settings)])
        if kind is int:
            return require_count(name, given, self.at_least.get(name, 0))
        if kind is bool:
            return bool(require_known(f"value of {name}", given, (True, False)))
        if kind is float and not (isinstance(given, Real) and isfinite(given)):
            raise ValueError(f"{name} must be a finite number; got {given!r}.")
        return float(given) if kind is float else given

    def __repr__(self) -> str:
        return f"<learner {self.name}>"

    def cautions(self, task: Task, tape: Tape | None) -> list[str]:
        """What a user should know about this rule on a task, or on one subject's steps."""
        return []

    def hook(self, name: str) -> Any:
        return hook_of(self, name)

    @property
    def has_policy(self) -> bool:
        return self.hook("preference") is not None

    def fingerprint(self) -> Fingerprint:
        for name, arguments in HOOKS.items():
            found = plain_function(self.hook(name))
            if found.__code__.co_argcount != len(arguments.split()) if found else name == "learn":
                raise ValueError(f"{self.name} needs a function {name}({arguments}), without self.")
        return Fingerprint(*map(self.hook, HOOKS))

    def all_parameters(self) -> dict[str, Parameter]:
        """The declared parameters, and the common ones that the rule or its helpers use."""
        used = self.fingerprint().names | self.parameters.keys()
        used |= {array.start for array in self.arrays.values() if isinstance(array.start, str)}
        used |= OF_THE_POLICY if self.has_policy else set()
        used |= {"gamma"} if "lam" in used else set()
        known = COMMON | self.parameters
        return {name: known[name] for name in known if name in used and name not in self.settings}
