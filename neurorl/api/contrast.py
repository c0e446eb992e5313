from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from neurorl import evaluation, learners
from neurorl.api.fit import fit
from neurorl.schema.columns import require_column, require_filled
from neurorl.schema.labels import codes_of, sorted_labels
from neurorl.schema.messages import listing


def contrast(
    trials: pd.DataFrame, learner: learners.LearnerLike, by: str, **options: Any
) -> pd.DataFrame:
    """Test whether each parameter differs between the groups or conditions in the column `by`.

    A prior for each group would pull the groups apart and invent differences. So one hierarchical
    fit is made without the labels, its average shrinkage is undone, and the subjects are compared:
    by Welch's test between groups, or the paired test if every subject met every condition.

    `difference` (a - b) and its interval are on the parameter's `scale`; `typical_a` and
    `typical_b` are the two means carried back. `options` are those of `fit`.
    """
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
    options["hierarchical"] = True
    result = fit(trials.assign(subject=unit), learner, **options)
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
            typical = [group.scales.back(np.full(len(group.mean), z.mean()))[k] for z in (x, y)]
            test = evaluation.two_sample(x, y, method)
            rows.append(
                {"parameter": name, "scale": group.scales.names[k], "a": levels[a], "b": levels[b]}
                | dict(zip(("typical_a", "typical_b"), typical, strict=True))
                | {x: getattr(test, x) for x in ("difference", "low", "high", "effect_size", "p")}
            )
    found = pd.DataFrame(rows)
    return found.assign(test=method, p_adjusted=evaluation.holm(found["p"]))
