import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from neurorl import evaluation as ev
from neurorl.evaluation.significance import TESTS


def test_welch_on_paper():
    # Variances 1 and 4 over 3 runs: t = -2 / √(5/3), with 50/17 degrees of freedom.
    found, error = ev.two_sample([1, 2, 3], [2, 4, 6]), np.sqrt(5 / 3)
    reach = stats.t.ppf(0.975, 50 / 17) * error
    wanted = [-2, -2 - reach, -2 + reach, -2 / np.sqrt(2.5), -2 / error]
    assert_allclose(found, [*wanted, 2 * stats.t.cdf(-2 / error, 50 / 17), -1])


def test_paired_effect_size_uses_the_differences():
    found = ev.two_sample([11, 22, 33], [10, 20, 30], "paired")
    assert_allclose([found.effect_size, found.statistic], [2, 2 * np.sqrt(3)])


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("value", [0, 0.1, 1e9])
def test_equal_constant_samples_are_not_different(test, value):
    found = ev.two_sample([value] * 5, [value] * 5, test, n_resamples=300)
    assert (found.p, found.effect_size) == (1, 0)


def test_different_constants_are_only_as_sure_as_their_number():
    assert ev.two_sample([1, 1], [0, 0]).p == pytest.approx(2 / 6)
    assert ev.two_sample([1] * 5, [0] * 5).p == pytest.approx(2 / 252)
    assert ev.two_sample(np.arange(8) + 0.1, np.arange(8), "paired").p == pytest.approx(2 / 256)


def test_permutations_count_ties_and_keep_pairs():
    assert ev.two_sample([0.1, 0.2, 0.3], [0.4, 0.5, 0.6], "permutation").p == pytest.approx(2 / 20)
    assert ev.two_sample([0.1, 0.2, 0.6], [0.3, 0.3, 0.3], "permutation").p == 1
    paired = ev.two_sample([11, 22, 33, 44], [10, 20, 30, 40], "permutation", paired=True)
    assert paired.p == pytest.approx(2 / 16)


def test_bootstrap_is_the_basic_interval():
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(size=12), rng.normal(size=9)
    peer = stats.bootstrap(
        (x, y),
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        method="basic",
        n_resamples=10**5,
        rng=0,
    )
    found = ev.two_sample(x, y, "bootstrap", n_resamples=10**5)
    assert_allclose([found.low, found.high], peer.confidence_interval, atol=0.02)
    edge = ev.two_sample(x - found.low, y, "bootstrap", n_resamples=10**5)
    assert edge.p == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize("test", TESTS)
def test_a_row_gives_the_same_alone_and_among_others(test):
    x, y = np.random.default_rng(0).normal(size=(2, 3, 5))
    x[0], x[1, 0] = 1, y[1, 0]
    together = np.array(ev.two_sample(x, y, test, n_resamples=300))
    assert_allclose(
        together.T, [ev.two_sample(a, b, test, n_resamples=300) for a, b in zip(x, y, strict=True)]
    )


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_the_scores_does_not_matter(test, unit):
    x, y = np.random.default_rng(0).normal([[0], [1]], size=(2, 5))
    assert ev.two_sample(x * unit, y * unit, test).p == pytest.approx(ev.two_sample(x, y, test).p)


def test_holm_and_bonferroni_on_paper():
    p = [0.04, 0.01, np.nan, 0.03, 0.005]
    assert_allclose(ev.holm(p), [0.06, 0.03, np.nan, 0.06, 0.02])
    assert_allclose(ev.bonferroni(p), [0.16, 0.04, np.nan, 0.12, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_lies_between_the_raw_value_and_bonferroni(p):
    assert (p <= ev.holm(p)).all() and (ev.holm(p) <= ev.bonferroni(p)).all()


def test_power_is_two_sided():
    assert [ev.seeds_needed(d) for d in (0.5, 1, 2, -1, 50)] == [64, 17, 6, 17, 2]
    assert_allclose(ev.power([0, 0.5, 1, 2], 15), [0.05, 0.2624, 0.7529, 0.9996], atol=1e-4)
    with pytest.raises(ValueError, match="smallest difference that would matter"):
        ev.seeds_needed(0)


@pytest.mark.parametrize(("test", "ratio"), [("welch", 1), ("welch", 3), ("paired", 1)])
def test_power_is_the_share_of_experiments_that_succeed(test, ratio):
    x, y = np.random.default_rng(0).normal(size=(2, 20_000, 12))
    shift = 0.8 * np.sqrt(2 if test == "paired" else (1 + ratio**2) / 2)
    found = (ev.two_sample(ratio * x + shift, y, test).p <= 0.05).mean()
    assert ev.power(0.8, 12, sd_ratio=ratio, paired=test == "paired") == pytest.approx(
        found, abs=0.012
    )


def test_own_runs_show_the_bootstraps_false_positives():
    scores = {"a": np.random.default_rng(0).normal(size=60)}
    found = ev.false_positive_rate(scores, test=["welch", "bootstrap"], n=5, n_splits=3000)
    assert_allclose(found["rate"], [0.048, 0.128], atol=0.02)
    with pytest.raises(ValueError, match="need 80 runs"):
        ev.false_positive_rate(scores, n=40)


def test_adastop_holds_its_error_rate_and_finds_real_effects():
    rng = np.random.default_rng(0)

    def share_found(effect, n_experiments):
        scores = {
            "a": rng.normal(effect, 1, (25, n_experiments)),
            "b": rng.normal(size=(25, n_experiments)),
        }
        return ev.adastop(scores, n_paths=500)["decision"].isin(["larger", "smaller"]).mean()

    assert 0.03 < share_found(0, 1000) < 0.07  # a boundary from signed differences gives 0.10
    assert share_found(1, 100) > 0.8


def test_adastop_asks_only_for_what_it_needs_and_resumes(runs):
    rng = np.random.default_rng(0)
    scores = runs(
        {"a": [rng.normal(size=25)], "b": [rng.normal(size=25)], "far": [rng.normal(30, 1, 25)]}
    )
    whole, early = ev.adastop(scores), ev.adastop(scores.query("run < 12"))
    assert whole["decision"].tolist() == ["no difference found", "smaller", "smaller"]
    assert early["decision"].tolist() == ["continue", "smaller", "smaller"]
    assert ev.adastop(scores.query("algorithm != 'far' or run < 10")).equals(whole)


def test_adastop_can_give_up_early_and_refuses_misuse():
    test = ev.AdaStop("ab", beta=0.4)
    with pytest.raises(ValueError, match="Give 5 new scores for 'b'"):
        test.update({"a": range(5), "b": range(4)})
    test.update({"a": [1, 2.3, 3.7, 4.1, 5.9], "b": [1.2, 2.1, 3.4, 4.8, 5.5]})
    assert (test.needed, test.table["decision"].item()) == ([], "no difference found")
    with pytest.raises(ValueError, match="The test is over"):
        test.update({"a": range(5), "b": range(5)})
    with pytest.raises(ValueError, match="no result could be significant"):
        ev.AdaStop("ab", n=2, interims=1)


def test_an_adjustment_leaves_its_column_as_it_was():
    table = pd.DataFrame({"p": [0.01, 0.6]})
    assert ev.holm(table["p"]).tolist() == [0.02, 0.6]
    assert table["p"].tolist() == [0.01, 0.6]
