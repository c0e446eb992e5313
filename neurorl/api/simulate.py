from typing import Any

import numpy as np
import pandas as pd

from neurorl import learners, tasks
from neurorl.api.cautions import pass_on_cautions
from neurorl.api.params import ParamsLike, as_table, parameters_by_subject
from neurorl.api.simulation import Simulation
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import KEEP_FEWER, Rollout
from neurorl.engine.tape import require_room
from neurorl.schema.messages import require_count
from neurorl.tasks.episodic import Episodic

MAX_TRIALS, MAX_SUBJECTS = 200_000_000, 1_000_000


def simulate(
    task: tasks.TaskLike,
    learner: learners.LearnerLike,
    params: ParamsLike = None,
    *,
    n_subjects: int | None = None,
    n_sessions: int = 1,
    n_trials: int = 200,
    carry_over: bool = False,
    keep_steps: bool = True,
    rng: Any = None,
) -> Simulation:
    """Let synthetic subjects play a task.

    `params` holds a number, or one for each subject, by name; or it is a table with a row for each
    subject, which then sets `n_subjects` (otherwise 1). Parameters left out take their defaults.
    Learning restarts with each session unless `carry_over`. Without `keep_steps` only `.returns`
    and `.memory` are kept.
    """
    world, rule = tasks.task(task), learners.learner(learner)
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
    values = parameters_by_subject(params, subjects, rule, world)
    agent = Agent(Model.of(rule, world, values[0]))
    rollout, memory = Rollout(agent, total * keep_steps), []
    seeds = np.random.default_rng(rng).integers(2**64, size=(shape[0], 2), dtype=np.uint64)
    for subject_values, (task_seed, choice_seed) in zip(values, seeds, strict=True):
        agent.set(subject_values)
        rollout.seed(task_seed, choice_seed)
        for session in range(n_sessions):
            rollout.new_session(restart=session == 0 or not carry_over)
            rollout.play(n_trials)
        memory.append({name: agent.memory[name].copy() for name in rule.arrays})
    table = pd.DataFrame({"subject": subjects, **{k: [v[k] for v in values] for k in values[0]}})
    pass_on_cautions(rule, world, [None])
    kept = rollout.played() if keep_steps else None
    return Simulation(world, rule, table, memory, shape, rollout.take_episodes(), kept)
