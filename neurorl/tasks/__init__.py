"""The built-in tasks, one a file, and the passage between their tables and their steps."""

from typing import Any

from neurorl.engine import Task
from neurorl.engine.catalogue import instance

TaskLike = str | Task | type[Task]


def task(name: TaskLike, /, **options: Any) -> Task:
    """A task by name, with its options: `task("bandit", n_arms=4, schedule="drifting")`."""
    return instance(name, __name__, Task, options)
