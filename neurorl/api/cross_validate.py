from collections.abc import Sequence
from typing import Any

import pandas as pd

from neurorl.api.study import LEARNERS, READOUTS, Study


def cross_validate(
    trials: pd.DataFrame,
    learners: Any = LEARNERS,
    *,
    readout: str | Sequence[str] = READOUTS,
    n_folds: int = 5,
    **options: Any,
) -> pd.DataFrame:
    """Held-out scores of each learner, with each readout, beside `reward` and `state`.

    A score is the log-likelihood per observation above a baseline: uniform choice, or the nuisance
    terms alone. Every fold refits everything. `learners` is a list, or {name: learner}.

    `options` are those of `fit` but for `hierarchical`: `task`, `signals`, `free`, `rng` and so on.
    One that names a parameter applies to the learners that have it.
    """
    return Study(trials, learners, **options).cross_validate(readout, n_folds)
