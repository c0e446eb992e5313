"""Do parameters differ between groups or conditions?"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from neurorl import evaluation, learners, tasks
from neurorl._checks import Seed, listing
from neurorl.data.columns import require_column, require_filled
from neurorl.data.labels import codes_of, sorted_labels
from neurorl.fitting.fit import fit_learner
from neurorl.fitting.study import Bounds, FitOptions, Study


def contrast(
    trials: pd.DataFrame,
    learner: learners.LearnerLike,
    by: str,
    *,
    readout: str = "mixture",
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    signals: Mapping[str, str] | None = None,
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    scored: str | None = None,
    carry_over: bool = False,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Test whether each parameter differs between groups or conditions.

    A prior for each group would pull the groups apart and invent differences. So one hierarchical
    fit is made without the labels, its average shrinkage is undone, and the subjects are compared:
    by Welch's test between groups, or the paired test if every subject met every condition.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    by : str
        The column that holds the group or condition.
    readout : str
        As in `fit`.
    task, free, fixed, bounds, signals, fit_to, sign
        As in `fit`.
    covariates, scored, carry_over, n_starts, n_jobs, rng
        As in `fit`.

    Returns
    -------
    DataFrame
        A row for each parameter and pair of levels. `difference` (a - b) and its interval are on
        the parameter's `scale`; `typical_a` and `typical_b` are the two means carried back.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = sim.trials.assign(drug=sim.trials["subject"] > 2)
    >>> tests = nrl.contrast(trials, "sarsa", by="drug")
    """
    options = FitOptions.among(locals())
    for name in (by, "subject"):
        require_filled(require_column(trials, name, "A contrast needs it."), "Fill it in.")
    levels, subjects = sorted_labels(trials[by]), sorted_labels(trials["subject"])
    if len(levels) < 2:
        raise ValueError(f"Column {by!r} needs two labels or more; it has {listing(levels)}.")
    sessions = trials.groupby(
        [trials[x] for x in ("subject", "session") if x in trials], observed=True
    )
    if (sessions[by].nunique() > 1).any():
        raise ValueError(
            f"Column {by!r} changes within a session, and learning cannot be cut there. Give each "
            "condition sessions of its own."
        )
    unit = codes_of(trials["subject"], subjects) * len(levels) + codes_of(trials[by], levels)
    met = np.bincount(np.unique(unit) // len(levels))
    if met.max() > 1 and met.min() < len(levels):
        raise ValueError(
            f"Subject {listing(np.array(subjects)[met < len(levels)])} did not meet every level of "
            f"{by!r}, while others met several. Keep one level for each subject, or all for all."
        )
    study = Study(trials.assign(subject=unit), [learner], options)
    (rule,) = study.models
    result = fit_learner(study, rule, readout if signals else None, hierarchical=True)
    group = result.hierarchy
    assert group is not None
    unshrunk = np.linalg.pinv(group.reliabilities().mean(axis=0), rcond=1e-6)
    values = group.mean + (group.modes - group.mean) @ unshrunk.T
    subject, level = np.divmod(result.table["subject"].to_numpy()[group.used], len(levels))

    rows, method = [], "paired" if met.max() > 1 else "welch"
    for k, name in enumerate(result.free):
        table = (
            pd.Series(values[:, k], [subject, level]).unstack().reindex(columns=range(len(levels)))
        )
        for a, b in combinations(range(len(levels)), 2):
            both = table[[a, b]].dropna() if met.max() > 1 else table
            x, y = both[a].dropna(), both[b].dropna()
            if min(len(x), len(y)) < 2:
                raise ValueError(f"Each level of {by!r} needs at least two subjects with data.")
            typical = [
                group.parameters.natural(np.full(len(group.mean), z.mean()))[k] for z in (x, y)
            ]
            test = evaluation.two_sample(x, y, method)
            rows.append(
                {
                    "parameter": name,
                    "scale": group.parameters.scales[k],
                    "a": levels[a],
                    "b": levels[b],
                }
                | dict(zip(("typical_a", "typical_b"), typical, strict=True))
                | {x: getattr(test, x) for x in ("difference", "low", "high", "effect_size", "p")}
            )
    tests = pd.DataFrame(rows)
    return tests.assign(test=method, p_adjusted=evaluation.holm(tests["p"]))
