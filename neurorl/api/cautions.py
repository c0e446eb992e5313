import warnings
from collections.abc import Iterable

from neurorl.engine import Learner, Task
from neurorl.engine.tape import Tape


def pass_on_cautions(learner: Learner, task: Task, tapes: Iterable[Tape | None]) -> None:
    """Warn once of each thing that the learner finds amiss in any subject's steps."""
    if type(learner).cautions is not Learner.cautions:
        for message in dict.fromkeys(x for tape in tapes for x in learner.cautions(task, tape)):
            warnings.warn(message, stacklevel=3)
