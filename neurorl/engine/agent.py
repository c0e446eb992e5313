"""A model bound to its compiled loop and its memory."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from neurorl._checks import listing
from neurorl.engine._numba.bundle import Bundle, Constant, Live
from neurorl.engine._numba.compiler import Kernel
from neurorl.engine._numba.dual import number_dtype
from neurorl.engine._numba.vectors import aligned_zeros
from neurorl.engine._numba.views import FEW
from neurorl.engine.loop import DENSE, make_loop
from neurorl.engine.memory import Layout
from neurorl.engine.model import Model, check_value
from neurorl.engine.parameters import COMMON, HABITS
from neurorl.engine.rng import stream
from neurorl.engine.tape import Tape, option_lists
from neurorl.engine.task import Task

_NOW = np.dtype([("last_choice", np.int64), ("trials_left", np.int64)])
_kernels: dict[Any, Kernel] = {}


def _trace(task: Task, number: np.dtype) -> Bundle:
    """Room to list every entry of a table. With dense features they are listed once and for all."""
    shape = task.table_length, task.n_actions
    size, place = aligned_zeros(shape[0] * shape[1], number), np.zeros(shape, np.int64)
    row, action = np.zeros((2, len(size)), np.uint32)
    if task.basis:
        action[:], row[:] = np.divmod(np.arange(len(size)), shape[0])
        place[row, action] = np.arange(len(size))
    return Bundle(
        length=np.zeros(1, np.int64),
        row=row,
        action=action,
        size=size,
        place=place,
        table=size.reshape(shape, order="F") if task.basis else np.zeros((0, 0), number),
    )


class Agent:
    """A model bound to its compiled loop. It holds the rule's memory, so threads cannot share one.

    For `fitting` its numbers are duals, and it can only replay. Otherwise they are floats, and one
    kernel serves every setting of the parameters, in simulation and in replay. A fit without the
    `gradient` has floats too.
    """

    def __init__(self, model: Model, fitting: bool = False, gradient: bool = True) -> None:
        self.model, learner, task = model, model.learner, model.task
        self.fitting = fitting or bool(model.free)
        self.number = number_dtype(max(len(model.free), self.fitting) * gradient)
        self.slots = {name: k for k, name in enumerate(model.parameters)}
        # After the parameters come the varied ones again, as they are on the present row.
        self._live = {name: k for k, name in enumerate(model.design.varied, len(self.slots))}
        self.values = np.zeros(len(self.slots) + len(self._live), self.number)
        self._plain_values = self.floats(self.values)
        starts = [model.value(name) / model.divisor(name) for name in self.slots]
        self._plain_values[: len(self.slots), 0] = starts
        for lane, name in enumerate(model.free if gradient else ()):
            self._plain_values[self.slots[name], 1 + lane] = 1.0
        places = self.slots | self._live
        owners = {name: self._live.get(name, places[model.owner(name)]) for name in self.slots}
        self.layout = Layout(learner, task, owners, self.number)
        self.output_names = ["prediction", "rpe", *self.layout.extras]
        self.run = self._bundle(owners)
        self._stride = 256

        counts = {*self.run["n_options"].tolist()} - {1} or {2}
        width = max(counts) if len(counts) == 1 and max(counts) <= FEW and not task.masked else 0
        self.loglik = self.floats(self.run["loglik"])[0]  # then its gradient
        key = (
            learner.fingerprint().digest,
            self.run.schema,
            DENSE if task.basis else min(task.n_active, 2),
            width,
            self.fitting,
            bool(self._live),
            tuple(learner.inputs),
        )
        if key not in _kernels:
            label = f"{learner.name}'s gradient" if self.fitting else learner.name
            _kernels[key] = Kernel(make_loop(learner, *key[1:]), label)
        self.kernel = _kernels[key]

    def floats(self, numbers: np.ndarray) -> np.ndarray:
        """A view with one more axis: the value, then the partial derivatives."""
        return numbers.view(float).reshape(*numbers.shape, self.number.itemsize // 8)

    def _parameter_fields(self, owners: dict[str, int]) -> dict[str, Any]:
        model = self.model
        fields: dict[str, Any] = dict.fromkeys(["lam", "gamma", *HABITS], Constant(0.0))
        for name, slot in owners.items():
            owner = model.owner(name)
            if slot >= len(self.slots):
                fields[name] = Live(self.values[slot, ...])
            elif self.fitting and owner not in model.free:
                held = name in COMMON and model.value(name) == COMMON[name].default
                fields[name] = (
                    Constant(float(model.value(name))) if held else self._plain_values[slot, 0, ...]
                )
            else:
                fields[name] = self.values[slot, ...]
        settings = model.learner.settings
        return fields | {name: x for name, x in settings.items() if isinstance(x, Real)}

    def _bundle(self, owners: dict[str, int]) -> Bundle:
        model, layout, number, task = self.model, self.layout, self.number, self.model.task
        fitting, width = self.fitting, number.itemsize // 8 - 1
        baselines = [self.slots[model.owner(name)] for name in self._live]
        return Bundle(
            p=Bundle(**self._parameter_fields(owners)),
            m=Bundle(**layout.arrays),
            values=self.values,
            design=model.design.bundle(model.parameters, self.slots, baselines, number),
            tables=layout.tables,
            initial_tables=layout.initial_tables,
            source=layout.source,
            pinned=layout.pinned.astype(np.uintp),
            words=layout.words,
            initial_words=layout.initial_words,
            n_extras=len(layout.extras),
            trace=_trace(task, number),
            basis=task.basis.bundle() if task.basis else Constant(False),
            masked=Constant(task.masked),
            always_active=Constant(int(task.n_active * task.all_active)),
            **option_lists(task.available()),
            end=len(task.states),
            logits=np.zeros(task.n_actions, number),
            probabilities=np.zeros(task.n_actions, number),
            recent_choices=np.zeros(task.n_actions, number),
            policy=np.zeros((2, task.n_actions), number),
            now=np.array((-1, 0), _NOW),
            rng=stream(),
            tape=Bundle(**Tape.empty(0, task.n_active, task.n_dimensions)._asdict()),
            counted=np.zeros(0, bool),
            stop=0,
            keep=False,
            skips_cues=np.zeros(1, bool),  # a fit may pass over the steps before a trial's choice
            outputs=np.zeros((0, 0), number),
            log_p=np.zeros(0),
            chosen=np.zeros(0, number),  # in a fit, the probability of each counted choice
            loglik=np.zeros(1, number),
            pending=np.zeros(1),
            information=aligned_zeros(width * width).reshape(width, width),
            n_free=Constant(float(len(model.free))),
            greedy=Constant(model.greedy) if fitting else model.greedy,
            drawing=Constant(False) if fitting else False,
            learning=Constant(True) if fitting else True,
            task_kernel=0,
            task=0,
        )

    def set(self, values: Mapping[str, float]) -> None:
        """Change parameters that the model was given or has free."""
        for name, number in values.items():
            checked = check_value(name, number, self.model.parameters)
            if not self.model.is_set(name):
                raise ValueError(f"The model was not built with {name} among its given values.")
            self._plain_values[self.slots[name], 0] = checked / self.model.divisor(name)

    def seed(self, choices: int, rule: int) -> None:
        """Seed the policy's stream and the rule's own, for a simulation."""
        self.run["rng"][0], self.memory["rng"][0] = choices, rule

    @property
    def memory(self) -> dict[str, np.ndarray]:
        """The rule's arrays as they stand. They are views: copy what must last."""
        return self.layout.arrays

    def load(self, tape: Tape, counted: np.ndarray, keep: bool) -> None:
        """Put a tape in place. Only `counted` choices are scored; `keep` stores the outputs."""
        if len(counted) != tape.n_steps:
            raise ValueError("`counted` needs one entry for each step.")
        run, n_kept = self.run, tape.n_steps * keep
        run["tape"].replace(**{name: x for name, x in tape._asdict().items() if x.size})
        run.replace(counted=counted)
        # A fit is done with its outputs before the next load, so it can reuse their memory.
        if run["outputs"].shape[1] != n_kept or (keep and not self.fitting):
            run.replace(
                outputs=np.empty((len(self.output_names), n_kept), self.number),
                log_p=np.empty(0 if self.fitting else n_kept),
                chosen=np.empty(n_kept if self.fitting else 0, self.number),
            )
        run["stop"][()], run["keep"][()] = tape.n_steps, keep
        if not self.fitting:
            run["drawing"][()], run["learning"][()] = False, True

    def advance(self, start: int, pause: int) -> int:
        """Run some whole trials from `start`, few enough that Ctrl-C is soon heard."""
        began, until = time.perf_counter(), min(pause, start + self._stride)
        with self.explaining_errors():
            reached = self.kernel.run(self.run.address, start, until)
        if reached >= start + self._stride and time.perf_counter() - began < 0.02:
            self._stride *= 4
        return reached

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Compiled code can say only that some index was out of bounds."""
        try:
            yield
        except IndexError as error:
            if "out of bounds" not in str(error):
                raise
            learner = self.model.learner
            shapes = [
                f"m.{name} has the shape {self.memory[name].shape}" for name in learner.arrays
            ]
            raise IndexError(
                f"An index is out of bounds in {learner.name}, or in its task or term. Indices "
                f"count from 0, and {listing(shapes, 30)}."
            ) from None

    def replay(self, steps: slice) -> None:
        """Run through some whole trials of the tape that is in place."""
        position = steps.start
        while position < steps.stop:
            position = self.advance(position, steps.stop)

    def outputs(self) -> dict[str, np.ndarray]:
        """`prediction`, `rpe`, the extras and `log_p` at each step that has been run and kept."""
        kept = dict(zip(self.output_names, self.run["outputs"], strict=True))
        return kept | {"log_p": self.run["log_p"]}
