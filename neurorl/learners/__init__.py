"""The built-in learning rules, one a file."""

from typing import Any

from neurorl.engine import Learner
from neurorl.engine.catalogue import instance

LearnerLike = str | Learner | type[Learner]


def learner(name: LearnerLike, /, **settings: Any) -> Learner:
    """A learner by name, with its settings.

    Parameters
    ----------
    name : str or Learner
        A built-in rule, or a subclass of `Learner`.
    **settings
        `name`, `policy`, and the rule's own `settings`, which its class describes.

    Returns
    -------
    Learner
        For any call that takes one.

    Examples
    --------
    >>> nrl.learner("dyna_q", n_planning=5)
    <learner dyna_q(n_planning=5)>
    """
    return instance(name, __name__, Learner, settings)
