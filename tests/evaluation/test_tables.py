"""What a table of scores may hold, and how tables come out."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import neurorl as nrl
from neurorl import evaluation as ev

pytestmark = pytest.mark.filterwarnings("ignore::neurorl.evaluation.EvaluationWarning")


def with_score(table, row, value):
    return table.assign(score=table["score"].astype(object).mask(table.index == row, value))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda x: pd.concat([x, x[9:10]], ignore_index=True),
            "duplicate .* rows 9 and 72 .*task t1, run 1.* Keep one",
        ),
        (
            lambda x: x.query("algorithm != 'b' or task != 't1'"),
            "'b' has no rows for the task 't1'.* add those",
        ),
        (lambda x: with_score(x, 3, np.nan), r"row 3 \(algorithm a, task t0, run 3\).*'worst'"),
        (lambda x: with_score(x, 3, -np.inf), "infinite in row 3"),
        (lambda x: with_score(x, 3, 1e200), "infinite in row 3"),
        (lambda x: with_score(x, 3, "crashed"), "'crashed' in row 3"),
        (lambda x: x.assign(task=x["task"].mask(x.index == 5)), "'task' is empty in row 5"),
        (lambda x: x.rename(columns={"run": "seed"}), "no column 'run' or 'subject'.*seed"),
        (lambda x: x[:0], "no rows"),
        (lambda x: {"a": np.ones((2, 3)), "b": np.ones((2, 2))}, "'b' has no rows for the task 2"),
        (lambda x: {"a": [[1, 2], [3]]}, "runs x tasks"),
        (lambda x: {}, "one array of scores for each"),
        (lambda x: dict.fromkeys(range(201), (1, 2)), "at most 200"),
        (lambda x: "scores.csv", "must be a DataFrame"),
    ],
)
def test_bad_tables_name_the_rows_and_the_remedy(seeds, spoil, message):
    with pytest.raises(ValueError, match=message):
        nrl.compare(spoil(seeds))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "welsh"}, "Did you mean 'welch'"),
        ({"interval": "basic"}, "Unknown interval"),
        ({"correction": "fdr"}, "Unknown correction"),
        ({"alpha": 5}, "alpha must lie between 0 and 1"),
        ({"n_resamples": 10**9}, "n_resamples must be"),
        ({"nonfinite": "ignore"}, "nonfinite must be"),
        ({"effect_size": 0}, "must be positive"),
    ],
)
def test_bad_options_are_refused(seeds, options, message):
    with pytest.raises(ValueError, match=message):
        nrl.compare(seeds, **options)


def test_a_subject_missing_under_one_model_is_an_error(animals):
    with pytest.raises(
        ValueError, match="'sarsa' has no row for the subject 2 under the target 'choices'"
    ):
        nrl.compare(animals.drop(index=2))
    assert set(nrl.compare(animals.query("target == 'da' or subject != 2")).pairs["n_a"]) == {5, 6}


def test_policies_for_diverged_runs_say_what_they_did(runs, animals):
    scores = runs({"a": [[1, np.nan, 3]], "b": [[-2, 5, np.inf]]})
    for policy, wanted in ("worst", [1, -2, 3]), (-9, [1, -9, 3]), ("drop", [1, 3]):
        found = ev.prepare(scores, nonfinite=policy)
        assert found.values["t0"]["a"].tolist() == wanted
        assert "rows 1 and 5" in nrl.compare(scores, nonfinite=policy).verdict
    paired = nrl.compare(with_score(animals, 2, np.nan), nonfinite="drop")
    assert paired.pairs["n_b"].tolist() == [5, 6, 6, 6]
    for policy in ("drop", "worst"):
        with pytest.raises(ValueError, match="no score on a task"):
            ev.prepare(runs({"a": [[1], [np.nan]], "b": [[1], [np.nan]]}), nonfinite=policy)


@pytest.mark.parametrize(
    "method",
    [
        ev.aggregate,
        ev.probability_of_improvement,
        ev.performance_profile,
        lambda x, rng: ev.pairwise(x, test="bootstrap", rng=rng),
        lambda x, rng: ev.false_positive_rate(x, n_splits=100, rng=rng),
        lambda x, rng: ev.performance_percentiles(
            x, interval="bootstrap", n_resamples=100, rng=rng
        ),
        lambda x, rng: nrl.compare(x, rng=rng).summary,
    ],
)
def test_only_the_seed_decides_the_result(runs, method):
    table = runs(dict(zip("abc", np.random.default_rng(0).normal(size=(3, 2, 12)), strict=True)))
    shuffled = table.sample(frac=1, random_state=0).astype({"run": str, "task": "category"})
    found = method(table, rng=1)
    assert_frame_equal(method(shuffled, rng=1), found, check_exact=True)
    assert not method(table, rng=2).equals(found)


def test_rliables_arrays_give_the_tables_result(seeds):
    frames = {
        name: x.pivot(index="run", columns="task", values="score")
        for name, x in seeds.groupby("algorithm")
    }
    wanted = ev.aggregate(seeds)
    assert_frame_equal(ev.aggregate({name: x.to_numpy() for name, x in frames.items()}), wanted)
    assert_frame_equal(ev.aggregate(frames | {"a": frames["a"].iloc[:, ::-1]}), wanted)


def test_exports_keep_names_as_text():
    table = pd.DataFrame({"n_a": ["[1] a_b 5% $x$ & |", "<b>*c*\n"], "p": [0.123456, np.nan]})
    assert ev.to_markdown(table).splitlines() == [
        "| n_a | p |",
        "| --- | ---: |",
        r"| [1] a_b 5% \$x\$ \& \| | 0.1235 |",
        r"| \<b\>\*c\*  |  |",
    ]
    latex = ev.to_latex(table)
    assert r"n\_a & p \\" in latex
    assert r"{}[1] a\_b 5\% \$x\$ \& \textbar{} & 0.1235 \\" in latex
    assert r"SARSA(\ensuremath{\lambda})" in ev.to_latex(pd.DataFrame({"name": ["SARSA(λ)"]}))
    assert "Сарса -{}-x" in ev.to_latex(pd.DataFrame({"name": ["Сарса --x"]}))
