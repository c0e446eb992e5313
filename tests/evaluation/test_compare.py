import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import neurorl as nrl
from neurorl import evaluation as ev


def test_subjects_are_paired(animals):
    paired, apart = nrl.compare(animals), nrl.compare(animals, test="welch")
    x, y = (
        animals.query(f"model == '{name}'")["score"].to_numpy() for name in ("sarsa:rpe", "reward")
    )
    row, peer = paired.pair("sarsa:rpe", "reward", "da"), stats.ttest_rel(x, y)
    assert_allclose(row[["p", "low", "high"]].tolist(), [peer.pvalue, *peer.confidence_interval()])
    assert row["p"] < 0.001 and apart.pair("sarsa:rpe", "reward", "da")["p"] > 0.05
    assert "ignores the pairing" in apart.verdict
    medians = paired.summary.query("name == 'reward' and statistic == 'median'")
    assert medians["estimate"].item() == pytest.approx(np.median(y))


def test_identical_models_are_merged_before_holm(animals):
    result = nrl.compare(animals)
    assert result.merged["choices"] == {"q_learning": ["q_learning", "sarsa"], "state": ["state"]}
    assert result.merged["da"]["reward"] == ["reward", "actor_critic:value"]
    assert result.pairs.groupby("target").size().to_dict() == {"choices": 1, "da": 3}
    for _, rows in result.pairs.groupby("target"):
        assert_allclose(rows["p_adjusted"], ev.holm(rows["p"]))
    assert set(result.summary["name"]) == set(animals["model"])
    assert result.pair("sarsa", "q_learning", "choices")[["difference", "p_adjusted"]].tolist() == [
        0,
        1,
    ]
    assert result.pair("state", "sarsa", "choices")["better"] == "sarsa"
    assert_allclose(result.selection.groupby("target")["protected_exceedance"].sum(), 1)


def test_scores_in_a_tiny_unit_are_not_merged(animals):
    assert len(nrl.compare(animals.assign(score=animals["score"] * 1e-6)).merged["choices"]) == 2


def test_verdict_on_models(animals):
    choices, signal = nrl.compare(animals).verdict.split("\n")
    assert choices.startswith("choices: q_learning and sarsa are jointly best")
    assert "q_learning and sarsa make the same predictions" in choices
    assert signal.startswith("da: No model is clearly best. sarsa:rpe leads")
    for words in (
        "beats reward (p",
        "cannot be told apart from sarsa:mixture",
        "too few subjects",
        "protected exceedance",
    ):
        assert words in signal


def test_one_subject_gives_estimates_alone(animals):
    result = nrl.compare(animals.query("subject == 0"))
    assert result.summary["estimate"].notna().all() and result.summary["low"].isna().all()
    assert result.pairs["p"].isna().all() and result.pairs["difference"].notna().all()
    assert "without tests or intervals" in result.verdict and "beats" not in result.verdict


def test_three_runs_on_few_tasks_get_a_caution(seeds):
    assert "can be too narrow" in nrl.compare(seeds.query("run < 3")).verdict
    assert "can be too narrow" not in nrl.compare(seeds).verdict


def test_the_ranking_follows_the_reported_test():
    scores = {"steady": 10 + np.arange(12) / 10, "lucky": [*np.arange(11) / 10, 1000]}
    by_means, by_ranks = nrl.compare(scores), nrl.compare(scores, test="mann_whitney")
    assert by_means.verdict.startswith("No algorithm is clearly best. lucky leads")
    assert "too few runs to conclude" in by_means.verdict and "80% takes 17" in by_means.verdict
    assert by_ranks.verdict.startswith("steady is best")
    assert (by_means.ranking(), by_ranks.ranking()) == (["lucky", "steady"], ["steady", "lucky"])


def test_one_tasks_scale_cannot_decide_the_verdict(runs):
    noise = np.random.default_rng(0).normal(size=(2, 5, 8))
    scores = runs(
        {
            "a": noise[0] + [[100], [100], [100], [100], [0]],
            "b": noise[1] + [[90], [90], [90], [90], [1e6]],
        }
    )
    result = nrl.compare(scores)
    assert (
        result.verdict.startswith("Across 5 tasks, a is best")
        and "not look normalised" in result.verdict
    )
    assert result.verdict_on("t4").startswith("b is best")
    assert "normalised" not in nrl.compare(scores, normalise="range").verdict


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("animals", "score == score"),
        ("animals", "subject == 0"),
        ("animals", "model == 'reward'"),
        ("seeds", "task == 't0'"),
        ("seeds", "run == 0"),
        ("seeds", "algorithm == 'a'"),
        ("seeds", "algorithm != 'a' or run == 0"),
    ],
)
def test_every_kind_of_table_is_shown_and_written(request, command, tmp_path, table, rows):
    scores = request.getfixturevalue(table).query(rows)
    result = nrl.compare(scores)
    assert "<table" in result._repr_html_() and "nan" not in repr(result) and np.size(result.plot())
    plt.close("all")
    scores.to_csv(tmp_path / "scores.csv", index=False)
    code, out, _ = command("compare", tmp_path / "scores.csv", "--out", tmp_path)
    assert code == 0 and repr(result) in out
    assert_allclose(pd.read_csv(tmp_path / "summary.csv")["low"], result.summary["low"])


def test_command_reports_on_logs_with_awkward_names(command, tmp_path):
    names, rng = ["<script>x", "_a $^$", "=1+1"], np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(
        [names, ["$t_", "u"], range(5), [0, 10, 20]], names=["agent", "task", "run", "step"]
    )
    pd.DataFrame({"score": rng.normal(np.repeat([0, 3, 6], 30))}, cells).to_csv(
        tmp_path / "log.csv"
    )
    (tmp_path / "ends.csv").write_text("task,low,high\n$t_,0,6\nu,0,12\n")
    options = ["--column", "algorithm=agent", "--normalise", tmp_path / "ends.csv", "--seed", 3]
    code, out, _ = command("compare", tmp_path / "log.csv", "--out", tmp_path / "out", *options)
    assert code == 0 and "=1+1 is best" in out and "power" in out
    written = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert {"pairs.csv", "improvement.csv", "profiles.csv", "curve_tests.csv", "tables.md"} < set(
        written
    )
    assert "<script>" not in written["report.html"] and written["report.html"].count("<img") == 8
    assert "'=1+1" in pd.read_csv(tmp_path / "out/summary.csv")["name"].tolist()
    assert r"\_a \$" in written["tables.tex"]
    assert json.loads(written["run.json"])["seed"] == 3


def test_command_names_the_line_and_keeps_earlier_results(command, tmp_path):
    path, out = tmp_path / "scores.csv", tmp_path / "out"
    path.write_text("algorithm,run,score\na,0,1\na,1,inf\nb,0,3\nb,1,4\n")
    assert command("compare", path, "--out", out, "--nonfinite", "-5")[0] == 0
    before = (out / "summary.csv").read_text()
    code, _, error = command("compare", path, "--out", out)
    assert code == 1 and f"line 3 of {path}" in error and "--nonfinite" in error
    assert (out / "summary.csv").read_text() == before


def test_a_long_comparison_prints_every_row():
    keys = [["a", "b"], [f"target{k}" for k in range(40)], range(5)]
    table = pd.MultiIndex.from_product(keys, names=["model", "target", "subject"]).to_frame(False)
    table["score"] = np.random.default_rng(0).random(len(table))
    printed = repr(nrl.compare(table, n_resamples=100)).split("\n\n")[-1]
    assert len(printed.splitlines()) == 1 + 2 * 40
