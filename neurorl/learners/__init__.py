"""The built-in learning rules, one a file."""

from typing import Any

from neurorl.engine import Learner
from neurorl.engine.catalogue import instance

LearnerLike = str | Learner | type[Learner]


def learner(name: LearnerLike, /, **settings: Any) -> Learner:
    """A learner by name, with its settings: `learner("q_learning", policy="greedy")`."""
    return instance(name, __name__, Learner, settings)
