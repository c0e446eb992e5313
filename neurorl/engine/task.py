"""How a task is declared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurorl.engine.catalogue import hook_of
from neurorl.engine.fourier import Fourier
from neurorl.engine.tape import Tape

END = -1  # the state between trials, whose value is pinned at 0
Variables = Any  # `t`
Trial = Any  # the current row of the trials table, with a field for each column
Response = tuple[int, float, int]  # next state, reward, index of the event


@dataclass(frozen=True)
class Column:
    """A column of the trials table. Compiled code sees a label as its index in `labels`.

    Parameters
    ----------
    labels : list, optional
        None for a number.
    size : int, optional
        Several columns, `name_0`, `name_1`, ..., seen as one array.
    may_be_empty : bool
        An empty label is then -1 and an empty number NaN.
    read : bool
        False for a column that simulations write and replay does not need.
    shown : bool
        False for one that simulations leave out.

    Examples
    --------
    >>> nrl.Column(size=2).headers("food")
    ['food_0', 'food_1']
    """

    labels: Sequence[Any] | None = None
    size: int | None = None
    may_be_empty: bool = False
    read: bool = True
    shown: bool = True

    def headers(self, name: str) -> list[str]:
        return [name] if self.size is None else [f"{name}_{k}" for k in range(self.size)]


class Task:
    """A task: subclass this and write two plain functions, without `self`.

    `begin(t, trial)` returns the first state, and `respond(t, trial, state, action)` returns
    `next_state, reward, event`, with END as the next state after a trial's last step. Both serve
    simulation and replay: where `t.drawing` they first draw what happens and write it into
    `trial`; otherwise `trial` already holds what the animal met.

    `t` holds `variables()`, the random stream `t.rng`, and `t.now` with the counters `session`,
    `trial` (within the session) and `step` (within the trial). Setting `t.now.cut_short` truncates
    the trial, and setting `t.now.imposed` to an action forces it in the state being returned.

    On a task with `n_features`, both functions describe the state that they return in `t.features`
    and `t.weights`, and `respond` names in `t.earners` the features that earned the reward; each
    has `n_active` places, and -1 marks an unused one.

    On a task with `bounds`, both write the observation of the state that they return in
    `t.observation`. On one that is `masked`, they mark the actions that it offers in `t.offered`.

    Attributes
    ----------
    states, events : list
        A label for each.
    n_actions, max_steps : int
        A trial that reaches `max_steps` is cut short.
    columns : dict of Column
        Those of the table of trials.

    Examples
    --------
    >>> class Lever(nrl.Task):
    ...     states, n_actions = ["box"], 2
    ...     columns = {"choice": nrl.Column([0, 1]), "reward": nrl.Column()}
    ...
    ...     def begin(t, trial):
    ...         return 0
    ...
    ...     def respond(t, trial, state, action):
    ...         if t.drawing:
    ...             trial.reward = action
    ...         return nrl.END, trial.reward, 0
    >>> sim = nrl.simulate(Lever, "sarsa", rng=0)
    """

    name: str = "task"
    states: Sequence[Any] = ()  # a label for each state
    n_actions: int = 1
    events: Sequence[str] = ("outcome",)
    recorded_events: Sequence[str] | None = None  # those that `record` gives signals; None is all
    columns: Mapping[str, Column] = {}
    max_steps: int = 1  # a longer trial is truncated
    row_per_step: bool = False  # whether the trials table has a row for each step of a trial
    learners: Sequence[str] = ()  # that a comparison tries by default, in place of the usual ones
    carries_over: bool = False  # whether learning lasts from session to session, unless told
    covariates: Sequence[str] = ()  # columns from `prepare` that every model of a signal has
    signal_columns: Sequence[str] = ()  # that describe a signal, so an animal's units may differ
    is_schedule: bool = False  # whether no choice changes a table, which any learner can then meet
    pooled_event: str | None = None  # as a signal's event: every one of `recorded_events`
    has_traces: bool = False  # whether a table's rows may hold the samples of a whole recording
    to_vary_reward: str = "omit some rewards"  # the verdict's advice where every reward is the same
    n_features: int = 0  # 0 on a tabular task
    n_active: int = 0
    all_active: bool = False  # whether every state has all `n_active` features, which is faster
    bounds: np.ndarray = np.zeros((2, 0))  # the usual low and high of a continuous observation
    basis: Fourier | None = None  # through which a model's learner sees that observation
    masked: bool = False  # whether the actions on offer depend on more than the state
    limit_is_terminal: bool = False  # whether a trial that is cut short ends as any other does
    frees: Sequence[str] = ()  # held parameters that this task lets the data constrain
    defaults: Mapping[str, float] = {}  # replace the learner's defaults

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def hook(self, name: str) -> Any:
        if (function := hook_of(self, name)) is None:
            raise ValueError(f"The task {self.name} needs a function called {name}.")
        return function

    @property
    def n_rows(self) -> int:
        """The rows that a table of values needs, beside the one for END."""
        return self.n_features or len(self.states)

    @property
    def n_dimensions(self) -> int:
        """Of a continuous observation; 0 on any other task."""
        return self.bounds.shape[1]

    @property
    def table_length(self) -> int:
        """Of an array of states."""
        return self.basis.padded if self.basis else self.n_rows + 1

    def headers_read(self) -> list[str]:
        """The columns that a table must have."""
        return [x for name, c in self.columns.items() if c.read for x in c.headers(name)]

    def available(self) -> np.ndarray:
        """Which actions each state offers: bool, states x actions."""
        return np.ones((len(self.states), self.n_actions), bool)

    def choice_columns(self) -> Mapping[int, str]:
        """The column that records the action in each state that has one."""
        return dict.fromkeys(np.flatnonzero(self.available().sum(axis=1) > 1).tolist(), "choice")

    def variables(self) -> dict[str, Any]:
        """Numbers and arrays for `t`. Each session starts from fresh copies of the arrays."""
        return {}

    def transitions(self) -> np.ndarray:
        """P(next state | state, action), with END last, for rules that are given a model."""
        raise ValueError(f"The task {self.name} publishes no transition table.")

    def prepare(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The table as it arrived, with whatever columns or rows this task derives from it."""
        return trials

    def for_table(self, trials: pd.DataFrame) -> "Task":
        """This task with the labels and sizes that a table's completed trials call for."""
        return self

    def covariates_at(self, events: np.ndarray, rows: pd.DataFrame) -> list[np.ndarray]:
        """Beside `covariates`, those of a signal that was recorded at these events and rows."""
        return []

    def describe_steps(self, tape: Tape, rows: Any) -> dict[str, Any] | None:
        """The columns that say what each step was, where states and actions would say nothing.

        `rows` gives each of `columns` by its name.
        """
        return None

    def numbered(self, trials: pd.DataFrame) -> pd.DataFrame:
        """With a `trial` that is the same in the rows that several units have for one moment."""
        return trials

    def check_steps(self, trials: pd.DataFrame, tape: Tape) -> None:
        """Refuse a table whose steps could not be learnt from."""


class ModularTask(Task):
    """A task with several goals, each of which has `module_size` states and a share of the reward.

    Module i in its state s is the feature i * module_size + s. The lists `t.features` and
    `t.earners` name one feature of each active module, in the same order throughout a trial.

    Attributes
    ----------
    modules : list
        A label for each.
    module_size : int
        The states of each.
    reward_noise : float
        The SD of the total reward about the sum of the shares.

    Examples
    --------
    >>> isinstance(nrl.task("predator_prey"), nrl.ModularTask)
    True
    """

    modules: Sequence[Any] = ()  # a label for each
    module_size: int = 0
    reward_noise: float = 0.0  # the SD of the total reward about the sum of the shares

    @property
    def n_features(self) -> int:  # type: ignore[override]
        return len(self.modules) * self.module_size

    def kinds(self) -> np.ndarray:
        """A number for each module; those with the same number look alike."""
        return np.arange(len(self.modules))

    def shares(self) -> np.ndarray:
        """The true reward of each module in each of its states."""
        raise ValueError(f"The task {self.name} does not publish each module's reward.")

    def schedule(self) -> np.ndarray | None:
        """Enough sets of modules that are active together, as rows of 0s and 1s, to span them all.

        None if only the trials can tell.
        """
        return None
