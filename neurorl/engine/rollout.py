"""An agent at play in a world."""

from typing import NamedTuple

import numpy as np

from neurorl.engine._numba.compiler import compiled
from neurorl.engine.agent import Agent
from neurorl.engine.environment import Environment
from neurorl.engine.tape import ENDS, Tape, require_room

UNLIMITED = 2**62
KEEP_FEWER = "Simulate in parts, or with keep_steps=False."
_REUSED_STEPS, _LARGEST_PIECE = 2**14, 2**25


class Trajectory(NamedTuple):
    tape: Tape
    rows: np.ndarray  # the trials table, as records
    outputs: dict[str, np.ndarray]


@compiled("the tally of episodes", allocates=False)
def _tally(reward: np.ndarray, flags: np.ndarray, returns: np.ndarray, lengths: np.ndarray) -> None:
    n, total, length = 0, 0.0, 0
    for i in range(len(flags)):
        total, length = total + reward[i], length + 1
        if flags[i] & ENDS:
            returns[n], lengths[n] = total, length
            n, total, length = n + 1, 0.0, 0


class Rollout:
    """Plays trials, and keeps each one's return and length.

    `keep_trials` is how many trials to expect if their steps are to be kept too. With 0, one small
    buffer is reused, and memory does not grow with the number of steps.
    """

    def __init__(self, agent: Agent, keep_trials: int = 0) -> None:
        self.agent, task = agent, agent.model.task
        self.environment = Environment(task, drawing=True)
        self.keeps_steps = keep_trials > 0
        expected = min(keep_trials * task.max_steps, _LARGEST_PIECE)
        self._pause = expected if self.keeps_steps else _REUSED_STEPS
        self._pieces: list[Trajectory] = []
        self._episodes: list[tuple[np.ndarray, np.ndarray]] = []
        self.n_steps = self._position = self._summed = self._rows_before = 0
        self._allocate()

    def _allocate(self) -> None:
        agent, environment, task = self.agent, self.environment, self.environment.task
        capacity = self._pause + task.max_steps + 1
        self._tape = Tape.empty(capacity, task.n_active, task.n_dimensions)
        self._rows = np.zeros(capacity, environment.row_dtype)
        environment.load(self._tape, self._rows)
        agent.load(self._tape, np.empty(capacity, bool), self.keeps_steps)
        run = agent.run
        run["drawing"][()], run["task"][()] = True, environment.bundle.address
        run["task_kernel"][()] = environment.kernel.address
        if task.masked:
            run.replace(**{name: environment.bundle[name] for name in ("options", "n_options")})
        if agent.model.learner.inputs and not len(agent.model.design.inputs):
            self._read_inputs_from_task()

    def _read_inputs_from_task(self) -> None:
        """Without a design, a rule's inputs are columns that the task draws."""
        learner, task, rows = self.agent.model.learner, self.environment.task, self._rows
        for name in learner.inputs:
            if name not in task.columns or rows.dtype[name].kind != "f":
                raise ValueError(
                    f"{learner.name} reads the column {name!r}, and the task {task.name} writes no "
                    f"such numbers. Give them, as in simulate(..., columns={{{name!r}: ...}})."
                )
        offsets = [rows.dtype.fields[name][1] // 8 for name in learner.inputs]  # type: ignore[index]
        self.agent.run["design"].replace(
            inputs=rows.view(float).reshape(len(rows), -1), input_columns=np.array(offsets)
        )

    def seed(self, task: int, choices: int, rule: int | None = None) -> None:
        """Start a new subject or run, with a seed for each random stream."""
        if rule is None:
            rule = int(task) ^ int(choices)
        self.environment.t["rng"][0], self.environment.now["session"] = task, -1
        self.agent.seed(choices, rule)

    def new_session(self, restart: bool = True) -> None:
        """Refresh the task, and with `restart` the learner too. Call it before the first trial."""
        now = self.environment.now
        now["session"], now["trial"], now["restart"] = int(now["session"]) + 1, 0, restart
        self.environment.refresh()

    def play(
        self,
        n_trials: int = UNLIMITED,
        n_steps: int = UNLIMITED,
        learn: bool = True,
        until: int = UNLIMITED,
    ) -> None:
        """Play until a budget is spent. `n_steps` may abandon a trial, `until` finishes it."""
        if self.keeps_steps and (n_steps < UNLIMITED or not learn):
            raise ValueError("Steps are kept only for whole trials in which the agent learns.")
        run, now = self.agent.run, self.agent.run["now"]
        now["trials_left"], run["learning"][()] = n_trials, learn
        while now["trials_left"] > 0 and n_steps > 0 and until > 0:
            if self._position >= self._pause:
                self._flush()
            start = self._position
            run["stop"][()] = start + n_steps
            self._position = self.agent.advance(start, min(self._pause, start + until))
            played = self._position - start
            n_steps, until, self.n_steps = n_steps - played, until - played, self.n_steps + played
        if n_steps == 0:
            self._sum_episodes()

    def _sum_episodes(self) -> None:
        tape, steps = self._tape, slice(self._summed, self._position)
        n_ended = np.count_nonzero(tape.flags[steps] & ENDS)
        self._episodes.append((np.empty(n_ended), np.empty(n_ended, np.int64)))
        _tally(tape.reward[steps], tape.flags[steps], *self._episodes[-1])
        self._summed = self._position

    def _piece(self) -> Trajectory:
        outputs, tape = self.agent.outputs(), self._tape.cut(0, self._position)
        if self._rows_before:
            tape = tape._replace(row=tape.row + np.uint32(self._rows_before))
        rows = self._rows[: int(self.environment.now["row"])]
        return Trajectory(tape, rows, {name: x[: self._position] for name, x in outputs.items()})

    def _flush(self) -> None:
        self._sum_episodes()
        if self.keeps_steps:
            require_room(self.n_steps, KEEP_FEWER)
            self._pieces.append(self._piece())
        self._rows_before += int(self.environment.now["row"])
        design = self.agent.run["design"]
        design["first_row"][()] = self._rows_before
        design["first_input"][()] = self._rows_before if len(self.agent.model.design.inputs) else 0
        self.environment.now["row"] = self._position = self._summed = 0
        if self.keeps_steps:
            self._allocate()

    def take_episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The return and the length of each trial finished since the last call."""
        self._sum_episodes()
        episodes, self._episodes = self._episodes, []
        if len(episodes) == 1:
            return episodes[0]
        returns, lengths = map(np.concatenate, zip(*episodes, strict=True))
        return returns, lengths

    def played(self) -> Trajectory:
        """All the steps kept."""
        pieces = [*self._pieces, self._piece()]
        if len(pieces) == 1:
            return pieces[0]
        tapes, rows, outputs = zip(*pieces, strict=True)
        joined = {name: np.concatenate([part[name] for part in outputs]) for name in outputs[0]}
        return Trajectory(Tape.join(list(tapes)), np.concatenate(rows), joined)
