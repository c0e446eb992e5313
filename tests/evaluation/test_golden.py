"""Peers' outputs, each within the tolerance that its file states."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from neurorl import evaluation as ev
from neurorl.evaluation.percentiles import Percentiles


def test_aggregates_match_rliable(golden):
    scores, expected = golden("atari_small", "rliable")
    found = ev.aggregate(scores, n_resamples=50_000, interval="percentile")
    assert len(found) == 16
    for row in found.itertuples():
        peer = expected["aggregates"][row.name][row.statistic]
        assert row.estimate == pytest.approx(peer["point"], abs=1e-10)
        assert_allclose([row.low, row.high], peer["interval"], 0, 0.05 * np.ptp(peer["interval"]))


def test_improvement_matches_rliable(golden):
    scores, expected = golden("atari_small", "rliable")
    found = {f"{x.a}>{x.b}": x.estimate for x in ev.probability_of_improvement(scores).itertuples()}
    assert found == pytest.approx(expected["improvement"], abs=1e-10)
    pair = ev.probability_of_improvement(scores, [("Rainbow", "IQN")], interval="percentile")
    peer = expected["improvement_interval"]["Rainbow>IQN"]["interval"]
    assert_allclose(pair[["low", "high"]].iloc[0], peer, 0, 0.02)


def test_profiles_match_rliable(golden):
    scores, expected = golden("atari_small", "rliable")
    peer = expected["profiles"]
    found = ev.performance_profile(
        scores, peer["thresholds"], interval="percentile", n_resamples=4000
    )
    for name, rows in found.groupby("name"):
        assert_allclose(rows["estimate"], peer[name]["point"], 0, 1e-10)
        assert_allclose(rows[["low", "high"]].T, [peer[name]["low"], peer[name]["high"]], 0, 0.023)


@pytest.mark.parametrize(
    ("test", "key"),
    [
        ("student", "student"),
        ("welch", "welch"),
        ("mann_whitney", "mann_whitney_exact"),
        ("ranked_t", "ranked_t"),
        ("permutation", "permutation_exact_abs_mean_difference"),
    ],
)
def test_two_sample_tests_match_scipy(golden, test, key):
    scores, expected = golden("walker", "scipy")
    x = scores.query("algorithm == 'DDPG' and run < 10")["score"]
    y = scores.query("algorithm == 'TRPO' and run < 8")["score"]
    found = ev.two_sample(x, y, test, n_resamples=50_000)
    assert_allclose(
        [found.statistic, found.p], [expected[key]["statistic"], expected[key]["p"]], 1e-9
    )


def test_mann_whitneys_normal_law_matches_scipy(golden):
    """With one task, the test across tasks is the normal approximation."""
    scores, expected = golden("walker", "scipy")
    two = scores.query("algorithm == 'DDPG' and run < 10 or algorithm == 'TRPO' and run < 8")
    found = ev.probability_of_improvement(two)["p"].item()
    assert found == pytest.approx(expected["mann_whitney_normal"]["p"], rel=1e-9)


def test_adastop_decides_walker_as_specified(golden):
    scores, expected = golden("walker", "adastop")
    wanted = expected["four_agents"]["must_match"] | {"DDPG vs TRPO": "no difference found"}
    found = ev.adastop(scores, pairs=[tuple(pair.split(" vs ")) for pair in wanted])
    assert found["decision"].tolist() == list(wanted.values())


def test_adastop_boundaries_match_the_specification(golden):
    scores, expected = golden("walker", "adastop")
    runs = {
        name: x.sort_values("run")["score"].to_numpy() for name, x in scores.groupby("algorithm")
    }
    for pair, case in expected["exhaustive_two_agents"].items():
        n, wanted = case["N"], case["specification"]
        test = ev.AdaStop(pair.split(" vs "), n=n, interims=case["K"])
        while test.needed:
            test.update({name: runs[name][test.interim * n :][:n] for name in test.needed})
        assert_allclose(test.boundaries, wanted["upper_boundaries"], 1e-9)
        assert test.table["decision"].item() == wanted["decision"].replace(
            "equal", "no difference found"
        )
        assert test.interim == wanted["interim"]


@pytest.mark.parametrize(("interval", "key"), [("pbp", "PBP"), ("pbp_t", "PBPt")])
def test_percentiles_match_jordan(golden, interval, key):
    scores, expected = golden("jordan_synthetic", "jordan")
    peer, found = expected[key], ev.performance_percentiles(scores, interval=interval)
    assert_allclose(found[["estimate", "low", "high"]], peer["y"], 0, 1e-6)
    assert found[["rank", "worst_rank", "best_rank"]].T.to_numpy().tolist() == peer["ranks"]
    table = Percentiles(ev.prepare(scores))
    ends = (
        table.anderson_bounds(0.05 / 6, "range") if interval == "pbp" else table.t_bounds(0.05 / 6)
    )
    assert_allclose([table.z, *ends], [peer["z"], peer["z_low"], peer["z_high"]], 0, 1e-6)
    weights = ev.percentile_weights(scores).query("name == 'A'")["weight"]
    assert_allclose(weights, np.ravel(expected["weights_q_from_specification"]), 0, 1e-6)


@pytest.mark.parametrize(("prior", "key"), [(1, "prior_1"), (1 / 3, "prior_1_over_K")])
def test_model_selection_matches_groupbmc(golden, prior, key):
    scores, expected = golden("bms_synthetic", "groupbmc")
    evidence = scores.drop(columns="run").rename(columns={"algorithm": "model", "task": "subject"})
    found, peer = ev.model_selection(evidence, prior=prior), expected[key]
    for column in ("alpha", "frequency", "exceedance", "protected_exceedance", "omnibus_risk"):
        assert_allclose(found[column], peer[column], 0, 1e-6)
    assert_allclose(special.logit(found["omnibus_risk"]), peer["F0"] - peer["F1"], 0, 1e-6)
