import hashlib
import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import neurorl as nrl

FILES = {"conclusions", "parameters", "scores", "summary", "pairs"}
NAME = "<b>$x_$"


@pytest.fixture
def trials():
    sim = nrl.simulate(
        "bandit", "sarsa", {"alpha": 0.3}, n_subjects=6, n_sessions=2, n_trials=100, rng=0
    )
    return nrl.record(sim, snr=2, rng=1).rename(columns={"da_outcome": NAME})


def test_the_demo_names_the_true_learner(command, tmp_path):
    code, out, _ = command("demo", "--out", tmp_path, "--jobs", 1, "--figures", "svg")
    assert code == 0
    conclusions = pd.read_csv(tmp_path / "conclusions.csv", index_col="target")
    assert conclusions["learns"].eq("yes").all() and conclusions["best"]["da_cue"] == "sarsa"
    assert conclusions["rpe"]["da_outcome"] == "yes" and "Note:" not in out
    assert {path.stem for path in tmp_path.glob("*.csv")} >= FILES
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "synthetic" in page and not (tmp_path / "steps.csv").exists()
    assert ">Expected value</text>" in (tmp_path / "figure_01_da_cue_by_expectation.svg").read_text(
        encoding="utf-8"
    )
    assert page.split("<img")[2].count("best rule is sarsa") == 1  # just before its own plot
    assert page.count("src=") == page.count('src="data:image/png') > 5


def test_fit_writes_what_the_library_computes_and_keeps_text_as_text(command, tmp_path, trials):
    path, out = tmp_path / "mice.csv", tmp_path / "out"
    trials["subject"] = "=$m_" + trials["subject"].astype(str) + "$<i>"
    trials.rename(columns={"choice": "Response"}).to_csv(path, index=False)
    options = ["--column", "choice=Response", "--signal", f"{NAME}=outcome", "--learner", "sarsa"]
    assert command("fit", path, *options, "--steps", "--out", out)[0] == 0
    expected = nrl.cross_validate(trials, "sarsa", signals={NAME: "outcome"})
    pd.testing.assert_frame_equal(
        nrl.read_scores(out / "scores.csv").reset_index(drop=True), expected, check_like=True
    )
    parameters, steps = (pd.read_csv(out / f"{name}.csv") for name in ("parameters", "steps"))
    assert parameters["model"].unique().tolist() == [
        "sarsa",
        "sarsa:rpe",
        "sarsa:value",
        "sarsa:mixture",
    ]
    assert parameters["subject"].str.startswith("'=").all()
    totals = steps.groupby(["model", "subject"], sort=False)["log_p"].sum()
    assert totals.to_numpy() == pytest.approx(parameters["loglik"])
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "<i>" not in page
    run = json.loads((out / "run.json").read_text())
    assert (run["seed"], run["inputs"]) == (
        0,
        {str(path): hashlib.sha256(path.read_bytes()).hexdigest()},
    )


def test_one_animal_without_a_signal_gets_estimates_but_no_verdict(command, tmp_path, trials):
    trials[["choice", "reward"]][:100].to_csv(tmp_path / "one.csv", index=False)
    code, out, _ = command("fit", tmp_path / "one.csv", "--out", tmp_path / "out")
    assert code == 0
    assert "learning is undecided" in " ".join(out.split())


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda x: x.drop(columns="reward"), [], ["mice.csv", "'reward'", "--column"]),
        (
            lambda x: x.assign(reward=x["reward"].astype(object).mask(x.index == 3, "lots")),
            [],
            ["line 5 of", "'lots'"],
        ),
        (
            lambda x: x.assign(choice=x["choice"].mask(x.index == 3, 9)),
            [],
            ["line 5 of", "--missed", "--arms"],
        ),
        (
            lambda x: x.assign(trial=x["trial"].mask(x.index == 3, 1)),
            [],
            ["lines 2 and 5 of", "'trial'"],
        ),
        (lambda x: x[:0], [], ["mice.csv", "no rows"]),
        (lambda x: x, ["--learner", "qlearning"], ["Did you mean 'q_learning'"]),
        (lambda x: x, ["--signal", "da_cues=cue"], ["mice.csv", "Did you mean 'da_cue'"]),
        (lambda x: x, ["--signal", "da_cue"], ["--signal"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_results(
    command, tmp_path, trials, change, options, words
):
    change(trials).to_csv(tmp_path / "mice.csv", index=False)
    (out := tmp_path / "out").mkdir()
    (out / "scores.csv").write_text("earlier")
    code, _, error = command("fit", tmp_path / "mice.csv", *options, "--out", out)
    assert code == 1
    assert [word for word in words if word not in error] == []
    assert {path.name: path.read_text() for path in out.iterdir()} == {"scores.csv": "earlier"}


def test_the_package_and_the_help_load_nothing_heavy():
    program = (
        "import sys, neurorl.cli as c; c.make_app(); print({'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_a_name_that_the_terminal_cannot_print_loses_no_results(tmp_path):
    (tmp_path / "s.csv").write_text("algorithm,run,score\nQ(λ),1,1\nQ(λ),2,2\n", encoding="utf-8")
    call = [sys.executable, "-m", "neurorl", "compare", "s.csv", "--out", "out"]
    subprocess.run(call, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert "Q(λ)" in (tmp_path / "out/summary.csv").read_text(encoding="utf-8")
