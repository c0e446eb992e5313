"""A task bound to its compiled kernel, which writes steps on a tape, drawing or reading them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurorl.engine._numba.bundle import Bundle, Constant, Schema, call, opener
from neurorl.engine._numba.compiler import Kernel, compiled, unchecked
from neurorl.engine.fingerprint import fingerprint_of
from neurorl.engine.loop import BEGIN, NOT_NEGATIVE, options_row
from neurorl.engine.rng import stream
from neurorl.engine.tape import (
    EARNERS,
    ENDS,
    FIRST,
    FREE,
    NEXT_STATE,
    RESTART,
    STATE,
    TERMINAL,
    TRUNCATED,
    Tape,
    option_lists,
)
from neurorl.engine.task import END, Task

# Marks on the rows of a table that is read
OPENS_TRIAL, OPENS_SESSION, RESTARTS, FORCED = 1, 2, 4, 8

_COUNTERS = ["session", "trial", "step", "row", "has_chosen", "restart", "cut_short", "imposed"]
_kernels: dict[Any, Kernel] = {}


def row_dtype(task: Task) -> np.dtype:
    """A row of the task's table, as compiled code sees it. Every cell has eight bytes."""
    fields: list[Any] = [
        (name, float if column.labels is None else np.int64, column.size or ())
        for name, column in task.columns.items()
    ]
    return np.dtype(fields or [("unused", float)])


@unchecked
def _list_features(env: Any, i: int, which: int, rows: Any) -> None:
    length = 0
    for k in range(env.n_active):
        if rows[k] >= env.n_rows:
            raise IndexError("The task named a feature that it does not have.")
        if rows[k] >= 0:
            env.tape.features[i, which, length] = rows[k]
            env.tape.weights[i, which, length] = env.t.weights[k]
            length += 1
    env.tape.lengths[i, which] = length


@unchecked
def _write_observation(env: Any, i: int, which: int) -> None:
    for k in range(env.n_dimensions):
        env.tape.observation[i, which, k] = env.t.observation[k]


@unchecked
def _list_options(env: Any, i: int) -> None:
    n = 0
    for action in range(len(env.t.offered)):
        env.options[i & 1, n] = action
        n += env.t.offered[action]
    if n == 0:
        raise ValueError("The task offered no action, though its trial had not ended.")
    env.n_options[i & 1] = n


@unchecked
def _stored(env: Any, state: int) -> int:
    if not END <= state < env.end:
        raise IndexError("The task returned a state that it does not have.")
    return env.end if state == END else state


def _make_advance(task: Task, schema: Schema, features: bool) -> Callable[[int, int, int], int]:
    begin, respond, open_bundle = task.hook("begin"), task.hook("respond"), opener(schema)

    @unchecked
    def advance(address: int, i: int, action: int) -> int:
        """Begin a trial at step i, or respond to step i's action and enter the next state."""
        env, i = open_bundle(address), i & NOT_NEGATIVE
        t, tape, now, flags = env.t, env.tape, env.t.now, 0
        now.imposed = -1
        if action == BEGIN:
            if not t.drawing:
                now.restart = env.marks[now.row] & RESTARTS
                if env.marks[now.row] & OPENS_SESSION:
                    now.session, now.trial = now.session + 1, 0
            flags = RESTART if now.restart else 0
            now.step = now.has_chosen = now.restart = now.cut_short = 0
            state = _stored(env, begin(t, env.rows[now.row]))
            if env.masked:
                _list_options(env, i)
        else:
            here = np.intp(tape.state[i])
            if t.drawing and env.column[here] >= 0:
                env.cells[now.row, env.column[here]] = action
            there, reward, event = respond(
                t, env.rows[now.row], here if here < env.end else END, action
            )
            if not 0 <= event < env.n_events:
                raise IndexError("The task returned an event that it does not have.")
            now.step += 1
            cut_short = now.cut_short or now.step >= env.max_steps
            if env.row_per_step and not t.drawing:
                cut_short = cut_short or env.marks[now.row + 1] & OPENS_TRIAL
            if env.limit_is_terminal and cut_short:
                there = END
            state = _stored(env, there)
            tape.action[i], tape.reward[i], tape.next_state[i] = action, reward, state
            tape.event[i] = event
            if features:
                _list_features(env, i, NEXT_STATE, t.features)
                _list_features(env, i, EARNERS, t.earners)
                tape.lengths[i, NEXT_STATE] *= there != END
            _write_observation(env, i, NEXT_STATE)
            if env.masked and there != END:
                _list_options(env, i + 1)
            if there == END or cut_short:
                tape.flags[i] |= TERMINAL if there == END else TRUNCATED
                now.row, now.trial = now.row + 1, now.trial + 1
                return 0
            now.row += env.row_per_step
            i += 1

        column, listed = env.column[state], options_row(env, i, state)
        if column >= 0 and not now.has_chosen:
            flags, now.has_chosen = flags | FIRST, 1
        forced = now.imposed >= 0 if t.drawing else (env.marks[now.row] & FORCED) != 0
        if env.n_options[listed] > 1 and not forced:
            flags |= FREE
        tape.state[i], tape.flags[i], tape.row[i] = state, flags, now.row
        if t.drawing and forced:
            if now.imposed >= env.options.shape[1]:
                raise IndexError("The task imposed an action that it does not have.")
            tape.action[i] = now.imposed
        elif t.drawing or column < 0:
            tape.action[i] = env.options[listed, 0]
        else:
            tape.action[i] = env.cells[now.row, column]
        if features:
            _list_features(env, i, STATE, t.features)
        _write_observation(env, i, STATE)
        return 0

    return advance


@compiled("the reader of trials")
def _read(kernel: int, environment: int, tape: Tape, now: np.ndarray, n_rows: int) -> int:
    i = 0
    while now[0].row < n_rows:
        call(kernel, environment, i, BEGIN)
        while True:
            call(kernel, environment, i, tape.action[i])
            i += 1
            if tape.flags[i - 1] & ENDS:
                break
    return i


class Environment:
    """One copy of a task's hidden variables. Threads cannot share one."""

    def __init__(self, task: Task, drawing: bool) -> None:
        self.task, self._initial = task, task.variables()
        self.row_dtype = row_dtype(task)
        self.now = np.zeros((), [(name, np.int64) for name in _COUNTERS])
        self.now["session"] = -1
        initial = self._initial.items()
        usual = {  # a task's own variables may take these names
            "observation": np.zeros(task.n_dimensions),
            "offered": np.ones(task.n_actions, bool),
            "n_active": Constant(int(task.n_active)),
        }
        self.t = Bundle(
            **usual
            | {k: x if isinstance(x, Bundle) else np.array(x, order="C") for k, x in initial},
            drawing=drawing,
            rng=stream(),
            now=self.now,
            features=np.full(task.n_active, -1),
            weights=np.ones(task.n_active),
            earners=np.full(task.n_active, -1),
        )
        self._arrays = [
            (self.t[k], x) for k, x in initial if not isinstance(x, Bundle) and np.ndim(x)
        ]
        column = np.full(len(task.states) + 1, -1)
        for state, name in task.choice_columns().items():
            column[state] = self.row_dtype.fields[name][1] // 8  # type: ignore[index]
        self.bundle = Bundle(
            t=self.t,
            tape=Bundle(**Tape.empty(0, task.n_active, task.n_dimensions)._asdict()),
            rows=np.zeros(0, self.row_dtype),
            cells=np.zeros((0, 0), np.int64),
            marks=np.zeros(0, np.uint8),
            column=column,
            **option_lists(np.ones((2, task.n_actions), bool) if task.masked else task.available()),
            masked=Constant(task.masked),
            n_active=Constant(int(task.n_active)),
            n_dimensions=Constant(int(task.n_dimensions)),
            limit_is_terminal=Constant(task.limit_is_terminal),
            end=len(task.states),
            n_rows=task.n_rows,
            n_events=len(task.events),
            max_steps=task.max_steps,
            row_per_step=task.row_per_step,
        )
        code = fingerprint_of(task.hook("begin"), task.hook("respond")).digest
        key = code, self.bundle.schema, task.n_active > 0
        if key not in _kernels:
            _kernels[key] = Kernel(_make_advance(task, *key[1:]), f"the task {task.name}")
        self.kernel = _kernels[key]

    def load(self, tape: Tape, rows: np.ndarray) -> None:
        cells = rows.view(np.int64).reshape(len(rows), self.row_dtype.itemsize // 8)
        self.bundle["tape"].replace(**tape._asdict())
        self.bundle.replace(rows=rows, cells=cells)
        self.now["row"] = 0

    def copy_from(self, source: "Environment") -> None:
        """Take its hidden variables, such as drifting probabilities, but not its random stream."""
        for name, *_ in source.t.schema:
            if getattr(source.t[name], "ndim", 0) and name != "rng":
                self.t[name][...] = source.t[name]
        self.now["trial"] = source.now["trial"]

    def refresh(self) -> None:
        """Put the task's arrays back as they started."""
        for array, initial in self._arrays:
            array[...] = initial


def most_steps(task: Task, n_rows: int) -> int:
    return n_rows * (1 if task.row_per_step else task.max_steps)


def read_steps(task: Task, rows: np.ndarray, marks: np.ndarray) -> Tape:
    """The steps of a table of completed trials, given as `row_dtype` records and their marks."""
    if task.n_dimensions or task.masked:
        kind = "action masks" if task.masked else "continuous observations"
        raise ValueError(
            f"{task.name} has {kind}, so it can be simulated but not replayed or fitted."
        )
    environment = Environment(task, drawing=False)
    tape = Tape.empty(most_steps(task, len(rows)) + 1, task.n_active)
    environment.load(tape, rows)
    environment.bundle.replace(marks=np.append(marks, np.uint8(OPENS_TRIAL)))
    addresses = environment.kernel.address, environment.bundle.address
    return tape.cut(0, _read(*addresses, tape, environment.now.reshape(1), len(rows)))
