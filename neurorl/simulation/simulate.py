"""Synthetic subjects that play a task."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from neurorl import learners, tasks
from neurorl._checks import Seed, require_count
from neurorl._display import as_html
from neurorl.data.designs import Vary, check_vary
from neurorl.data.tables import steps_table, trial_columns
from neurorl.engine import Learner, Task
from neurorl.engine.agent import Agent
from neurorl.engine.learner import pass_on_cautions
from neurorl.engine.model import Model, parameters_on
from neurorl.engine.rollout import KEEP_FEWER, Rollout, Trajectory
from neurorl.engine.tape import require_room
from neurorl.observations.behaviour import Behaviour
from neurorl.simulation.behaviour import draw_behaviour, measures_of, parameters_of
from neurorl.simulation.columns import Columns, numbering, plan_columns
from neurorl.simulation.params import ParamsLike, as_table, parameters_by_subject
from neurorl.tasks.episodic import Episodic

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """Synthetic subjects. Its tables are built when first used.

    Attributes
    ----------
    trials, steps, returns : DataFrame
        A row for each trial, for each step, and for each trial's total reward.
    params : DataFrame
        The values given, with a row for each subject.
    memory : list of dict
        Each subject's arrays after its last trial.
    shape : tuple
        Subjects, sessions and trials.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> sim.shape
    (4, 1, 200)
    """

    task: Task
    learner: Learner
    params: pd.DataFrame  # the values given, with a row for each subject
    memory: list[dict[str, np.ndarray]]  # each subject's arrays after its last trial
    shape: tuple[int, int, int]  # subjects, sessions, trials
    episodes: tuple[np.ndarray, np.ndarray]  # each trial's return and length
    kept: Trajectory | None
    further: dict[str, Any] = field(default_factory=dict)  # columns that the task did not write

    @property
    def played(self) -> Trajectory:
        if self.kept is None:
            raise ValueError("This simulation ran with keep_steps=False, so it has only .returns.")
        return self.kept

    @cached_property
    def returns(self) -> pd.DataFrame:
        """The total `reward` and `n_steps` of each trial."""
        reward, n_steps = (x.copy() for x in self.episodes)
        return pd.DataFrame(
            {**numbering(self.shape), "reward": reward, "n_steps": n_steps}, copy=False
        )

    @cached_property
    def _keys(self) -> pd.DataFrame:
        keys = numbering(self.shape)
        if self.task.row_per_step:
            lengths = self.episodes[1]
            keys = {name: np.repeat(x, lengths) for name, x in keys.items()}
            before = np.repeat(lengths.cumsum() - lengths, lengths)
            keys["step"] = np.arange(1, len(before) + 1) - before
        return pd.DataFrame(keys, copy=False)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The table that a lab would have kept."""
        columns = trial_columns(self.task, self.played.rows)
        columns |= {name: values.copy() for name, values in self.further.items()}
        return pd.DataFrame({**dict(self._keys.copy().items()), **columns}, copy=False)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Every step, with the learner's `prediction`, `rpe` and `log_p`."""
        tape, rows, outputs = self.played
        # Copies, so that an edit of the table cannot reach what `record` reads.
        own = {name: column.copy() for name, column in outputs.items()}
        return steps_table(
            self.task, tape._replace(reward=tape.reward.copy()), own, self._keys, rows
        )

    def row_subjects(self) -> np.ndarray:
        """The subject of each row that was played, whatever has been done to `trials` since."""
        return self._keys["subject"].to_numpy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Reward over trials, averaged over sessions."""
        from neurorl.plots.simulation import plot_returns

        return plot_returns(self.returns, ax=ax)

    def __repr__(self) -> str:
        return (
            "Simulation of {} on {}: {:,} subjects x {:,} sessions x {:,} trials, "
            "mean reward {:.3g} a trial"
        ).format(self.learner.name, self.task.name, *self.shape, self.episodes[0].mean())

    def _repr_html_(self) -> str:

        shown = self.returns if self.kept is None else self.trials
        return as_html(repr(self), shown.head())


MAX_TRIALS, MAX_SUBJECTS = 200_000_000, 1_000_000


def simulate(
    task: tasks.TaskLike,
    learner: learners.LearnerLike,
    params: ParamsLike = None,
    *,
    n_subjects: int | None = None,
    n_sessions: int = 1,
    n_trials: int = 200,
    vary: Vary | None = None,
    columns: Columns | None = None,
    behaviour: Behaviour | None = None,
    carry_over: bool | None = None,
    keep_steps: bool = True,
    rng: Seed = None,
) -> Simulation:
    """Let synthetic subjects play a task.

    Parameters
    ----------
    task : str or Task
        A name such as "bandit", a subclass of `Task`, or an object from `task`.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    params : dict or DataFrame
        A number by name, or one for each subject; or a table with a row for each subject, like
        `Fit.table`. Parameters left out take their defaults.
    n_subjects : int, optional
        By default one, or one for each row of a table of parameters.
    n_sessions : int
        For each subject.
    n_trials : int
        In each session.
    vary : dict, optional
        As in `fit`. `params` then holds each effect too, such as "alpha:laser".
    columns : dict or DataFrame, optional
        Further columns of the trials, for `vary` and the rule's `inputs`. Each is an array that
        broadcasts to subjects x sessions x trials, or one with a value for every row, or a function
        of a table with `subject`, `session` and `trial`.
    behaviour : dict, optional
        As in `fit`: columns to draw. `params` may hold their parameters, such as "licks_gain".
    carry_over : bool, optional
        Keep learning from one session to the next. By default it restarts, except on `events`.
    keep_steps : bool
        Without it, only `.returns` and `.memory` are kept.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    Simulation
        Their trials, steps and returns.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> len(sim.trials)
    800
    """
    world, rule = tasks.task(task), learners.learner(learner)
    carry_over = world.carries_over if carry_over is None else carry_over
    if isinstance(params := as_table(params), pd.DataFrame):
        n_subjects = n_subjects or len(params)
        params = params.drop(columns="subject", errors="ignore")
    shape = (
        require_count("n_subjects", 1 if n_subjects is None else n_subjects, most=MAX_SUBJECTS),
        require_count("n_sessions", n_sessions),
        require_count("n_trials", n_trials),
    )
    if (total := shape[0] * n_sessions * n_trials) > MAX_TRIALS:
        raise ValueError(f"{total:,} trials exceed the limit of {MAX_TRIALS:,}. Simulate in parts.")
    if keep_steps and not isinstance(world, Episodic):  # whose trials may be far shorter
        require_room(total * world.max_steps, KEEP_FEWER)
    subjects = range(1, shape[0] + 1)
    further, design = plan_columns(shape, world, rule, columns, check_vary(vary))
    if (measures := measures_of(behaviour)) and not keep_steps:
        raise ValueError("Behaviour is drawn from the steps. Leave out keep_steps=False.")
    known = parameters_on(rule, world, design)
    values = parameters_by_subject(params, subjects, known | parameters_of(measures))
    of_rule = [{name: x for name, x in own.items() if name in known} for own in values]
    agent = Agent(Model.of(rule, world, of_rule[0], design=design))
    rollout, memory = Rollout(agent, total * keep_steps), []
    generator = np.random.default_rng(rng)
    seeds = generator.integers(2**64, size=(shape[0], 2), dtype=np.uint64)
    for subject_values, (task_seed, choice_seed) in zip(of_rule, seeds, strict=True):
        agent.set(subject_values)
        rollout.seed(task_seed, choice_seed)
        for session in range(n_sessions):
            rollout.new_session(restart=session == 0 or not carry_over)
            rollout.play(n_trials)
        memory.append({name: agent.memory[name].copy() for name in rule.arrays})
    table = pd.DataFrame({"subject": subjects, **{k: [v[k] for v in values] for k in values[0]}})
    pass_on_cautions(rule, world, [None])
    kept = rollout.played() if keep_steps else None
    sim = Simulation(world, rule, table, memory, shape, rollout.take_episodes(), kept, further)
    if measures:
        further |= draw_behaviour(measures, world, sim.played, sim._keys, values, generator)
    return sim
