"""The built-in tasks, one a file."""

from typing import Any

from neurorl.engine import Task
from neurorl.engine.catalogue import instance

TaskLike = str | Task | type[Task]


def task(name: TaskLike, /, **options: Any) -> Task:
    """A task by name, with its options.

    Parameters
    ----------
    name : str or Task
        A built-in task, or a subclass of `Task`.
    **options
        Those of the task's class: see `help(nrl.task(name))`.

    Returns
    -------
    Task
        For any call that takes one.

    Examples
    --------
    >>> nrl.task("bandit", n_arms=4, schedule="drifting").n_actions
    4
    """
    return instance(name, __name__, Task, options)
