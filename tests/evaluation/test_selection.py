import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from neurorl import evaluation as ev


def evidence_for(counts, strength=50.0):
    """Each subject plainly follows one model."""
    own = np.repeat(np.eye(len(counts)), counts, axis=0)
    table = pd.DataFrame(strength * own - 1e5).rename_axis("subject").reset_index()
    return table.melt("subject", var_name="model", value_name="score")


@pytest.mark.parametrize("counts", [(9, 1), (6, 4), (520, 480), (1000, 0)])
def test_plain_evidence_gives_the_beta_posterior(counts):
    found, alpha = ev.model_selection(evidence_for(counts)), np.add(counts, 1)
    exceedance = special.betainc(alpha[1], alpha[0], 0.5)
    risk = special.expit(-sum(counts) * np.log(2) - special.betaln(*alpha))
    wanted = [alpha[0] / alpha.sum(), exceedance, (1 - risk) * exceedance + risk / 2]
    assert_allclose(
        found.loc[0, ["frequency", "exceedance", "protected_exceedance"]], wanted, atol=1e-7
    )


def test_a_thousand_subjects_match_sampling():
    found = ev.model_selection(evidence_for((200, 410, 390)))
    drawn = np.random.default_rng(0).dirichlet([201, 411, 391], 200_000).argmax(axis=1)
    assert_allclose(found["exceedance"], np.bincount(drawn) / len(drawn), atol=0.004)


def test_weak_evidence_is_run_to_convergence():
    evidence = evidence_for((30, 10), strength=0.2)
    alpha = ev.model_selection(evidence)["alpha"].to_numpy()
    logs = evidence["score"].to_numpy().reshape(2, -1) + special.digamma(alpha)[:, None]
    assert_allclose(1 + special.softmax(logs, axis=0).sum(axis=1), alpha, atol=1e-8)


def test_scores_are_multiplied_by_their_observations():
    whole = evidence_for((6, 3), strength=2)
    per_trial = whole.assign(
        n=100 + whole["subject"], score=whole["score"] / (100 + whole["subject"])
    )
    assert_allclose(ev.model_selection(per_trial)["alpha"], ev.model_selection(whole)["alpha"])
