import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from neurorl import evaluation as ev
from neurorl.evaluation.resampling import running_total

ragged = st.lists(st.lists(st.integers(-3, 3), min_size=1, max_size=6), min_size=3, max_size=3)
quiet = pytest.mark.filterwarnings("ignore::neurorl.evaluation.EvaluationWarning")


def summary_of(scores, **options):
    return ev.aggregate(scores, **options).set_index("statistic")


@quiet
@given(st.integers(1, 9), st.integers(1, 6))
def test_estimates_follow_their_definitions(n_runs, n_tasks):
    x = np.random.default_rng(n_runs).normal(size=(n_runs, n_tasks)).round(1)
    wanted = [
        stats.trim_mean(x, 0.25, None),
        x.mean(),
        np.median(x.mean(0)),
        (1 - x).clip(0).mean(),
    ]
    assert_allclose(summary_of({"a": x}, n_resamples=100)["estimate"], wanted, atol=1e-12)


@quiet
@given(ragged)
def test_tasks_count_alike_whatever_their_number_of_runs(runs, cells):
    total = sum(map(len, cells))
    # Repeating each task's runs up to one length makes the weights plain counts.
    even = np.array([np.repeat(cell, 60 * total // len(cell)) for cell in cells])
    cut = total // 4 * 180
    wanted = [
        np.sort(even, None)[cut : even.size - cut].mean(),
        even.mean(),
        np.median(even.mean(1)),
    ]
    assert_allclose(
        summary_of(runs({"a": cells}), n_resamples=100)["estimate"][:3], wanted, atol=1e-12
    )


def test_an_outlier_leaves_no_trace_in_the_iqm():
    assert summary_of({"a": [-1e30, 1, 2, 3, 4, 5, 6, 1e30]}).loc["iqm", "estimate"] == 3.5


def test_percentile_intervals_match_a_plain_stratified_bootstrap(runs):
    rng = np.random.default_rng(0)
    cells = [rng.normal(k, 1 + k, n) for k, n in enumerate([4, 9, 6])]
    means = np.array([rng.choice(cell, (50_000, len(cell))).mean(axis=1) for cell in cells])
    found = summary_of(runs({"a": cells}), interval="percentile", n_resamples=50_000)
    for name, resampled in ("mean", means.mean(axis=0)), ("median", np.median(means, axis=0)):
        assert_allclose(
            found.loc[name, ["low", "high"]].tolist(),
            np.quantile(resampled, [0.025, 0.975]),
            atol=0.04,
        )


def test_stretching_one_task_is_students_correction():
    scores = {"a": [0.1, 0.5, 0.2, 0.9, 0.4]}
    wide, narrow = (summary_of(scores, interval=x) for x in ("stretched", "percentile"))
    factor = np.sqrt(5 / 4) * stats.t.ppf(0.975, 4) / stats.norm.ppf(0.975)
    assert_allclose(wide["high"] - wide["estimate"], factor * (narrow["high"] - narrow["estimate"]))


def test_default_intervals_cover_where_percentile_intervals_do_not():
    rng, held = np.random.default_rng(0), {"stretched": 0, "percentile": 0}
    for _ in range(5):
        scores = ev.prepare(dict(enumerate(rng.normal(np.linspace(-1, 1, 5), 1, (200, 3, 5)))))
        for interval in held:
            iqm = summary_of(scores, interval=interval, n_resamples=1000, rng=rng).loc["iqm"]
            held[interval] += ((iqm["low"] < 0) & (iqm["high"] > 0)).mean() / 5
    assert 0.93 <= held["stretched"] < 0.98 and held["percentile"] < 0.9


def test_one_run_gives_no_interval_and_no_spread_gives_a_warning():
    for method in (
        ev.aggregate,
        ev.probability_of_improvement,
        ev.performance_profile,
        ev.performance_percentiles,
    ):
        found = method({"a": [[1, 2]], "b": [[2, 3]]})
        assert found["estimate"].notna().all() and found[["low", "high"]].isna().all(axis=None)
    with pytest.warns(ev.EvaluationWarning, match="no width for the iqm of a"):
        ev.aggregate({"a": [0.3, 0.3, 0.3]})


@pytest.mark.parametrize("method", [ev.aggregate, ev.probability_of_improvement])
def test_memory_does_not_grow_with_resamples(method):
    scores, peaks = ev.prepare(dict(enumerate(np.random.default_rng(0).random((2, 20, 25))))), []
    for n_resamples in (2000, 20_000):
        tracemalloc.start()
        method(scores, n_resamples=n_resamples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 2 * (18_000 * 8 * 8)  # all the draws would take 72 MB


@given(st.integers(1, 70))
def test_running_total_is_cumsum(n):
    rows = np.arange(2.0 * n).reshape(n, 2)
    assert_allclose(running_total(rows.copy()), rows.cumsum(axis=0))


@quiet
@given(ragged, ragged)
def test_improvement_and_profiles_count_every_run(runs, a, b):
    scores = runs({"a": a, "b": b})
    wins = [(np.sign(np.subtract.outer(x, y)).mean() + 1) / 2 for x, y in zip(a, b, strict=True)]
    found = ev.probability_of_improvement(scores, n_resamples=100)
    assert found["estimate"].item() == pytest.approx(np.mean(wins))
    for of, cells in ("runs", a), ("task_means", [[np.mean(x)] for x in a]):
        wanted = [np.mean([np.mean(np.greater(x, t)) for x in cells]) for t in (-1, 0, 2)]
        assert_allclose(
            ev.performance_profile(scores, [-1, 0, 2], of=of, n_resamples=100)["estimate"][:3],
            wanted,
        )


def test_improvements_interval_matches_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    x, y = rng.integers(6, size=12), rng.integers(5, size=7)
    signs = np.sign(rng.choice(x, (20_000, 12, 1)) - rng.choice(y, (20_000, 1, 7)))
    found = ev.probability_of_improvement(
        {"x": x, "y": y}, interval="percentile", n_resamples=20_000
    )
    wanted = np.quantile((signs.mean(axis=(1, 2)) + 1) / 2, [0.025, 0.975])
    assert_allclose(found[["low", "high"]].iloc[0], wanted, atol=0.015)
    assert found["p"].item() == pytest.approx(stats.mannwhitneyu(x, y).pvalue)


def test_normalising_by_range_and_by_reference(runs):
    scores = runs({"a": [[10, 20], [7, 7]], "b": [[30, 50], [7, 7]]})
    assert ev.normalise(scores)["score"].tolist() == [0, 0.25, 0.5, 0.5, 0.5, 1, 0.5, 0.5]
    by_reference = ev.normalise(scores, {"t0": (10, 20), "t1": (0, 14)})
    assert by_reference["score"].tolist() == [0, 1, 0.5, 0.5, 2, 4, 0.5, 0.5]
    with pytest.raises(ValueError, match="no reference scores for the task 't1'"):
        ev.normalise(scores, {"t0": (0, 1)})
    with pytest.raises(ValueError, match="low and then a greater high"):
        ev.normalise(scores, {"t0": (0, 1), "t1": (3, 3)})


@pytest.mark.parametrize(("n", "rank"), [(46, 1), (50, 1), (100, 2), (200, 6)])
def test_tolerance_intervals_keep_their_confidence(n, rank):
    found = ev.tolerance_interval({"a": np.arange(1, n + 1)}).iloc[0]
    assert (found["low"], found["high"]) == (rank, n + 1 - rank)
    assert found["confidence"] == pytest.approx(stats.beta.sf(0.9, n + 1 - 2 * rank, 2 * rank))


def test_too_few_runs_for_a_tolerance_interval_say_so():
    with pytest.warns(ev.EvaluationWarning, match="takes 46 runs.* 26%"):
        found = ev.tolerance_interval({"a": np.arange(30).reshape(10, 1, 3)})
    assert found[["step", "low", "high"]].to_numpy().tolist() == [
        [0, 0, 27],
        [1, 1, 28],
        [2, 2, 29],
    ]
