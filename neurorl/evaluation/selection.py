"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import integrate, special

from neurorl._checks import Label
from neurorl.evaluation.checks import finite
from neurorl.evaluation.pairs import identical_models
from neurorl.evaluation.scores import ScoresLike, as_scores
from neurorl.evaluation.table import ONLY_GROUP, as_numbers


def model_selection(
    evidence: ScoresLike, *, prior: float = 1.0, merge: bool = False
) -> pd.DataFrame:
    """How common each model is among subjects, allowing that subjects may differ.

    Parameters
    ----------
    evidence : DataFrame, dict or Scores
        `model, subject, score`: a log evidence, or one per observation if there is a column `n`.
        Each `target` is treated alone.
    prior : float
        Each model's Dirichlet count.
    merge : bool
        Keep one of each set of identical models, which would otherwise split their subjects.

    Returns
    -------
    DataFrame
        `name`, the expected `frequency`, the `exceedance` (the probability of being the most
        frequent), and the `protected_exceedance`, which allows for the `omnibus_risk` that all are
        equally frequent. `alpha` is the posterior count.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> scores = nrl.cross_validate(sim.trials, "sarsa")
    >>> table = nrl.evaluation.model_selection(scores)
    """
    prepared = as_scores(evidence)
    if not prepared.paired:
        raise ValueError("Model selection needs the columns model, subject and score.")
    if finite("prior", prior).item() <= 0:
        raise ValueError(f"prior must be positive; got {prior!r}.")
    logs = prepared.table["score"].to_numpy()
    if "n" in prepared.table:
        logs = logs * as_numbers(
            prepared.table, prepared.keys, "n", "Give each score's observations."
        )
    kept: Mapping[Label, Any] = identical_models(prepared) if merge else prepared.rows
    parts = []
    for group, names in kept.items():
        label = {prepared.keys.group: group} if group != ONLY_GROUP or merge else {}
        result = _select(np.array([logs[prepared.rows[group][name]] for name in names]), prior)
        parts.append(pd.DataFrame({**label, "name": list(names), **result, "prior": prior}))
    return pd.concat(parts, ignore_index=True)


def _select(evidence: np.ndarray, prior: float) -> dict[str, Any]:
    """`evidence` is models x subjects."""
    n_models = len(evidence)
    evidence = evidence - evidence.max(axis=0)  # only differences matter
    likelihood, alpha = np.exp(evidence), np.full(n_models, float(prior))
    # Weak evidence takes about 20 rounds for each subject.
    for _ in range(1000 + 200 * evidence.shape[1]):
        weight = special.softmax(special.digamma(alpha)).clip(min=1e-300)
        alpha, before = prior + weight * (likelihood @ (1 / (weight @ likelihood))), alpha
        if np.abs(alpha - before).max() < 1e-10:
            break
    expected_log = special.digamma(alpha) - special.digamma(alpha.sum())
    free_energy = (
        special.logsumexp(evidence + expected_log[:, None], axis=0).sum()
        + (prior - alpha) @ expected_log
        + _log_beta(alpha)
        - _log_beta(np.full(n_models, prior))
    )
    null = (special.logsumexp(evidence, axis=0) - np.log(n_models)).sum()
    risk, exceedance = special.expit(null - free_energy), _exceedance(alpha)
    return {
        "frequency": alpha / alpha.sum(),
        "exceedance": exceedance,
        "protected_exceedance": (1 - risk) * exceedance + risk / n_models,
        "omnibus_risk": risk,
        "alpha": alpha,
    }


def _log_beta(alpha: np.ndarray) -> float:
    return special.gammaln(alpha).sum() - special.gammaln(alpha.sum())


def _exceedance(alpha: np.ndarray) -> np.ndarray:
    """Integrate over each gamma variable's quantiles, whose peak cannot be missed at any count."""

    def others_below(quantile: float) -> np.ndarray:
        below = special.gammainc(alpha, special.gammaincinv(alpha, quantile)[:, None])
        np.fill_diagonal(below, 1)
        return below.prod(axis=1)

    probability = integrate.quad_vec(others_below, 0, 1, epsabs=1e-9)[0]
    return probability / probability.sum()
