"""Do parameters differ between groups or conditions?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from neurorl import evaluation, learners, tasks
from neurorl._checks import Seed, listing
from neurorl.data.columns import require_column, require_filled
from neurorl.data.labels import codes_of, sorted_labels
from neurorl.data.units import require_agreement
from neurorl.engine.links import inverse_link
from neurorl.engine.model import Model
from neurorl.engine.parameters import HABITS
from neurorl.fitting.effects import fit_formulas, t_tests, unfixed
from neurorl.fitting.hierarchy import Hierarchy
from neurorl.fitting.safeguards import habits_of
from neurorl.fitting.study import Bounds, FitOptions, Study
from neurorl.observations.behaviour import Behaviour

_LEVEL = "level_of_contrast"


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
    behaviour: Behaviour | None = None,
    unit: str | None = None,
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    drift: str = "auto",
    scale: str = "auto",
    previous_reward: bool = True,
    scored: str | None = None,
    carry_over: bool | None = None,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Test whether each parameter differs between groups or conditions.

    This is `Fit.effects` with the same term on every parameter, set out by pairs of levels. A habit
    that the model lacked would pass for a difference in `beta`. So `bias`, `stickiness`, `epsilon`,
    `forget` and the choice kernel are fitted too, unless they are `fixed`.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learner : str or Learner
        A name such as "sarsa", a subclass of `Learner`, or an object from `learner`.
    by : str
        The column that holds the group or condition. It may change by animal, session or trial.
    readout : str
        As in `fit`.
    unit : str, optional
        As in `fit`, but an animal's units share its parameters. Each has its own weights.
    task, free, fixed, bounds, signals, behaviour, fit_to, sign
        As in `fit`.
    covariates, drift, scale, previous_reward, scored, carry_over, n_starts, n_jobs, rng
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
    levels = sorted_labels(trials[by])
    if len(levels) < 2:
        raise ValueError(f"Column {by!r} needs two labels or more; it has {listing(levels)}.")
    if unit is not None:
        require_agreement(trials, [by])
    study = Study(trials, [learner], options, by_animal=True)
    (rule,), table, own_readout = study.models, study.data.table, readout if signals else None
    level = codes_of(table[by], levels)
    subjects_in = table["subject"].groupby(level).nunique().reindex(range(len(levels)))
    if not (subjects_in >= 2).all():
        raise ValueError(f"Each level of {by!r} needs at least two subjects with data.")
    study.data = replace(study.data, table=table.assign(**{_LEVEL: pd.Categorical(level)}))
    model = study.models[rule]
    habits = unfixed(study, rule, own_readout, habits_of(model.learner, model.parameters))
    if model.given.get("choice_kernel") == 0:
        habits = [name for name in habits if name != "choice_kernel_rate"]
    names = list(dict.fromkeys([*model.free, *habits]))
    if not names:
        raise ValueError("A contrast needs at least one free parameter.")
    # A kernel's rate means nothing without a kernel, so it is fitted but not compared.
    vary = {name: _LEVEL for name in names if name != "choice_kernel_rate" or name in free}
    group = fit_formulas(study, rule, own_readout, vary, names)

    paired = subjects_in.sum() > table["subject"].nunique()
    shares, rows, gradients, per_t = np.bincount(level) / len(level), [], [], []
    for name in vary:
        typical, scale, means, weights = _level_means(group, model, name, shares)
        for a, b in combinations(range(len(levels)), 2):
            rows.append((name, scale, levels[a], levels[b], *typical[[a, b]], means[a] - means[b]))
            gradients.append(weights[a] - weights[b])
            inverse_sizes = 1 / subjects_in[[a, b]]
            per_t.append(np.sqrt(inverse_sizes.max() if paired else inverse_sizes.sum()))
    columns = ["parameter", "scale", "a", "b", "typical_a", "typical_b"]
    pairs = pd.DataFrame(rows, columns=[*columns, "difference"])
    tests = pairs[columns].join(t_tests(group, pairs["difference"].to_numpy(), np.array(gradients)))
    tests.insert(len(columns) + 3, "effect_size", tests.pop("t") * per_t)  # Cohen's d
    tested = tests["p"].dropna()
    tests["test"] = "paired" if paired else "welch"
    tests["p_adjusted"] = pd.Series(evaluation.holm(tested) if len(tested) else [], tested.index)
    tests["note"] = tests.pop("note")
    return tests.rename(columns={"estimate": "difference"})


def _level_means(
    group: Hierarchy, model: Model, name: str, shares: np.ndarray
) -> tuple[np.ndarray, str, np.ndarray, np.ndarray]:
    """A parameter at each level: in its own units, then a scale, its means there and their
    gradients in the group's coefficients. `shares` are the levels' shares of the trials.

    A lapse rate of 0 has no logit. So a parameter whose default is a limit keeps its own units.
    """
    names, k = group.model.names, group.model.names.index(name)
    rows = np.eye(len(names))
    terms = [names.index(f"{name}:{_LEVEL}[T.{j}]") for j in range(1, len(shares))]
    effects = np.vstack([np.zeros(len(names)), rows[terms]])
    weights = rows[k] + effects - shares @ effects
    means, (kind, low, high) = weights @ group.posterior.coefficients, group.parameters.links[k]
    typical, slopes = np.transpose([inverse_link(kind, low, high, z) for z in means])
    if name in (*HABITS, "forget") and model.value(name) in (low, high):
        return typical, "linear", typical, slopes[:, None] * weights
    return typical, group.parameters.scales[k], means, weights
