"""How a learning rule is declared."""

import warnings
from collections import namedtuple
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from keyword import iskeyword
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

from neurorl._checks import as_names, require_count, require_known
from neurorl.engine.catalogue import hook_of
from neurorl.engine.fingerprint import Fingerprint, fingerprint_of, plain_function, reads_in
from neurorl.engine.fourier import FEATURE_SETTINGS
from neurorl.engine.parameters import COMMON, HABITS, Parameter
from neurorl.engine.tape import Tape
from neurorl.engine.task import Task

Number = Any  # a float, or a dual number during a fit
Params = Any  # `p`: the parameters and settings, by name
Memory = Any  # `m`: the declared arrays by name, and the rule's random stream `m.rng`
State = Any  # see states.py
StepWithInputs = Any  # a `Step` with a further field for each of the rule's `inputs`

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


@cache
def step_with(inputs: tuple[str, ...]) -> type:
    """`Step`, with a further field for each of a rule's inputs."""
    return namedtuple("Step", [*Step._fields, *inputs]) if inputs else Step  # type: ignore[misc]


class Array:
    """An array in a rule's memory.

    Parameters
    ----------
    *shape
        Each dimension is a number, "states", "actions", a setting's name or a function of the task.
        "states" has one more row than the task has, for the state between trials; in an array
        without a `dtype` that row reads 0. With no dimension the array has one entry, `m.name[0]`.
    start : float or str or Callable
        A number, a parameter's name, or a function that takes the task and gives an array.
    dtype : type, optional
        `float` or `int` for an array that no parameter influences; it then carries no gradient.
    emit : bool
        Copy it, after every step, to columns of `steps` (`name`, or `name_0`, `name_1`, ...).

    Examples
    --------
    >>> arrays = {"q": nrl.Array("states", "actions", start="q0"), "n": nrl.Array(dtype=int)}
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
    `inputs` names columns of the table that `learn` reads as numbers, such as `step.laser`.
    `settings` holds the defaults of unfitted numbers, which are keywords of the constructor.
    `policy` is "softmax", "greedy" (ties at random) or "auto" (softmax if `beta` is given or
    fitted, and then without the default `epsilon`). A share `epsilon` of choices is random.

    Parameters
    ----------
    name : str
        In tables of results; by default that of the class, with any changed settings.
    policy : str
        In place of the class's.
    **settings
        Values for the class's `settings`. On a task with continuous observations, every learner
        also takes `features` ("fourier"), the basis's `order` (3) and `axis_order` (0), and
        `scaled` (True), which divides `alpha` by the number of features and `eta` by that of the
        policy's weights.

    Examples
    --------
    >>> class Delta(nrl.Learner):
    ...     def learn(p, m, step):
    ...         prediction = m.q[step.state, step.action]
    ...         nrl.update(p, m.q, step, step.reward - prediction)
    ...         return prediction, step.reward - prediction
    >>> steps = nrl.replay(pd.DataFrame({"choice": [0, 0], "reward": 1.0}), Delta)
    """

    name: str = ""
    policy: str = "softmax"
    has_likelihood: bool = True  # False where choices are a step function of the parameters
    smooth: bool = True  # False where thresholds make a gradient mislead; a fit then uses none
    readouts: Sequence[str] = ()  # that a comparison tries by default, in place of the usual three
    parameters: dict[str, Parameter] = {}
    inputs: Sequence[str] = ()
    settings: dict[str, Any] = {}
    feature_settings: dict[str, Any] = FEATURE_SETTINGS
    at_least: dict[str, int] = {}  # the least value of a whole-number setting, if not 0
    arrays: dict[str, Array] = {"q": Array("states", "actions", start="q0")}

    def __init__(self, *, name: str = "", policy: str = "", **settings: Any) -> None:
        settings = {key: self._checked(key, given) for key, given in settings.items()}
        self.policy = require_known("policy", policy or self.policy, POLICIES)
        changed = [f"{k}={v}" for k, v in settings.items() if v != self.all_settings()[k]]
        changed += [f"policy={policy}"] if self.policy != type(self).policy else []
        # A subclass is another model, so it does not inherit its parent's name.
        family = vars(type(self)).get("name") or type(self).__name__
        self.name = name or family + (f"({', '.join(changed)})" if changed else "")
        self.inputs = tuple(as_names(self.inputs))
        for x in self.inputs:
            if not x.isidentifier() or x.startswith("_") or iskeyword(x) or x in Step._fields:
                raise ValueError(f"step.{x} cannot be an input. Give the column another name.")
        own = {key: given for key, given in settings.items() if key in self.settings}
        self.settings = self.settings | own
        others = {key: given for key, given in settings.items() if key not in own}
        self.feature_settings = self.feature_settings | others
        require_known("kind of features", self.feature_settings["features"], ["fourier"])

    def all_settings(self) -> dict[str, Any]:
        """The rule's own, and those of its features."""
        return self.feature_settings | self.settings

    def _checked(self, name: str, given: Any) -> Any:
        """A setting keeps the type of its default."""
        kind = type(self.all_settings()[require_known("setting", name, self.all_settings())])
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

    @property
    def draws_random_numbers(self) -> bool:
        return any(name == "rng" for _, name in self.fingerprint().reads)

    def fingerprint(self) -> Fingerprint:
        for name, arguments in HOOKS.items():
            function = plain_function(self.hook(name))
            if function is None and name != "learn":
                continue
            if function is None or function.__code__.co_argcount != len(arguments.split()):
                raise ValueError(f"{self.name} needs a function {name}({arguments}), without self.")
        learn = self.hook("learn")
        code = getattr(learn, "py_func", learn).__code__
        for owner, name in sorted(reads_in(code)):
            if owner == code.co_varnames[2]:
                require_known("field of a step", name, [*Step._fields, *self.inputs])
        return fingerprint_of(*map(self.hook, HOOKS))

    def all_parameters(self) -> dict[str, Parameter]:
        """The declared parameters, and the common ones that the rule or its helpers use."""
        fingerprint = self.fingerprint()
        hooks = filter(None, (plain_function(self.hook(name)) for name in HOOKS))
        aliases = {"p", *(hook.__code__.co_varnames[0] for hook in hooks)}
        # An array may share a parameter's name, and `m.alpha` is then no read of the parameter.
        read = {x for owner, x in fingerprint.reads if owner in aliases or x not in self.arrays}
        by_helpers = {name for _, name in fingerprint.helper_reads}
        self._refuse_second_meanings(read, by_helpers)
        used = read | by_helpers | self.parameters.keys()
        used |= {array.start for array in self.arrays.values() if isinstance(array.start, str)}
        used |= set(HABITS) if self.has_policy else set()
        used |= {"gamma"} if "lam" in used else set()
        known = COMMON | self.parameters
        return {name: known[name] for name in known if name in used and name not in self.settings}

    def _refuse_second_meanings(self, read: set[str], by_helpers: set[str]) -> None:
        """A name of the rule's own that the engine also acts on would count twice."""
        own = read & (self.parameters.keys() | self.settings.keys())
        taken = own & by_helpers & {"lam", "forget", "alpha_neg"}
        if self.has_policy:
            taken |= (own & set(HABITS)) | (read & {"bias", "stickiness"})
        for name in sorted(taken):
            user = "every policy" if name in HABITS else "the helper that updates its values"
            raise ValueError(
                f"{self.name} uses p.{name}, and so does {user}, so it would act twice. Give yours "
                f"another name; or to fit the usual {name}, leave it out and say free=[{name!r}]."
            )


def pass_on_cautions(learner: Learner, task: Task, tapes: Iterable[Tape | None]) -> None:
    """Warn once of each thing that the learner finds amiss in any subject's steps."""
    if type(learner).cautions is not Learner.cautions:
        for message in dict.fromkeys(x for tape in tapes for x in learner.cautions(task, tape)):
            warnings.warn(message, stacklevel=3)
