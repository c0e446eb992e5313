import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import neurorl as nrl
from neurorl import evaluation as ev
from neurorl.plots.curves import plot_curves


def lines(*logs):
    """Runs of one algorithm whose score is twice the step, logged at the given steps."""
    rows = [("a", run, step, 2 * step + run) for run, steps in enumerate(logs) for step in steps]
    return pd.DataFrame(rows, columns=["algorithm", "run", "step", "score"])


def test_unequal_logs_share_a_grid_and_a_budget():
    scores = lines([0, 4, 10], [0, 3, 5, 20])
    with pytest.warns(
        ev.EvaluationWarning, match="run 0 of a ends at step 10 while others go on to 20"
    ):
        curves = ev.learning_curves(scores)
    assert curves["step"].tolist() == [0, 3, 4, 5, 10]
    assert_allclose(curves["mean"], 2 * curves["step"] + 0.5)
    assert ev.prepare(scores).table["score"].tolist() == [20, 21]
    assert ev.prepare(scores, curve_score="mean").table["score"].tolist() == [10, 11]
    assert "compared up to step 10" in nrl.compare(scores).verdict


def test_final_scores_at_different_steps_are_noted():
    assert "budgets were not equal" in nrl.compare(lines([10], [20])).verdict
    assert "budgets" not in nrl.compare(lines([10], [10])).verdict


def test_long_logs_are_thinned_and_disjoint_ones_refused():
    steps = ev.learning_curves(lines(range(5000), range(5000)))["step"]
    assert (len(steps), steps.min(), steps.max()) == (500, 0, 4999)
    with pytest.raises(ValueError, match="ends at step 2, before run 1 of a starts at 5"):
        ev.prepare(lines([1, 2], [5, 6]))


def test_adjusted_p_is_the_permutation_law_of_the_largest_t():
    rng = np.random.default_rng(0)
    x, y = rng.normal(np.arange(4), 2, (4, 1, 4)), rng.normal(size=(5, 1, 4))
    found = ev.curve_tests({"x": x, "y": y})

    def t(a, b):
        return np.abs(stats.ttest_ind(x_and_y[a], x_and_y[b], equal_var=False).statistic)

    x_and_y = np.vstack([x, y])[:, 0]
    null = stats.permutation_test(
        (range(4), range(4, 9)), lambda a, b: t(a.astype(int), b.astype(int)).max()
    )
    observed = t(slice(4), slice(4, 9))
    assert_allclose(
        found["p_adjusted"], (null.null_distribution[:, None] >= observed - 1e-9).mean(axis=0)
    )
    assert_allclose(found["p"], stats.ttest_ind(x, y, equal_var=False).pvalue[0])


def test_whole_curves_hold_the_error_rate_that_single_steps_do_not():
    found = ev.curve_tests(dict(enumerate(np.random.default_rng(0).normal(size=(2, 5, 300, 20)))))
    errs = (found[["p", "p_adjusted"]] <= 0.05).groupby(found["task"]).any().mean()
    assert errs["p_adjusted"] < 0.08 and errs["p"] > 0.4


@pytest.mark.parametrize("n_runs", [9, 10])
def test_plot_shows_every_run_or_a_band_and_marks_the_lead(n_runs):
    a, b = np.random.default_rng(0).normal(size=(2, n_runs, 1, 10))
    a[..., 6:] += 10
    a[..., 0] = b[..., 0] = 0.1
    scores = {"a": a, "b": b}
    tests = ev.curve_tests(scores)
    assert tests["better"].tolist() == [None] * 6 + ["a"] * 4
    ax = plot_curves(scores, tests=tests, ax=Figure().subplots())
    assert (len(ax.lines), len(ax.collections)) == ((20, 1) if n_runs < 10 else (2, 3))
    marked = np.array(ax.collections[-1].get_segments())[..., 0]
    assert (marked.min(), marked.max(), ax.texts[0].get_text()) == (5.5, 9, "a > b")
