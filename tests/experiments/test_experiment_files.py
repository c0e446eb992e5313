import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import neurorl as nrl
from neurorl.engine.catalogue import catalogue
from neurorl.experiments import running
from neurorl.experiments.experiment import read_experiment
from neurorl.experiments.identity import parts

EXAMPLES = sorted((Path(__file__).parents[2] / "tasks").glob("*.toml"))
FILE = """\
runs = 4
steps = 600
points = 3

[tasks.gridworld]
size = 3
slip = 0.2

[learners.sarsa]
alpha = 0.3
epsilon = 0.1

[learners."=$Q$ <b>"]
learner = "q_learning"
"""
RANGE = "alpha = { low = 0.1, high = 0.9 }"
GRID = '[tuning]\nmethod = "grid"\ntrials = 3\n'


def test_every_task_has_an_example_that_can_be_read():
    assert {path.stem for path in EXAMPLES} >= set(catalogue("neurorl.tasks", nrl.Task))
    for path in EXAMPLES:
        assert read_experiment(path).cells and path.read_text().startswith("# ")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("runs", "runz", "line 1, runz: Unknown key 'runz'. Did you mean 'runs'?"),
        ("runs = 4", "runs = 4.5", "line 1, runs: Must be an integer; got 4.5."),
        ("runs = 4", "runs = 10_000_000", "runs: Must be less than or equal to 1000000"),
        (
            "runs = 4",
            'score = "trainig"',
            "score: Unknown score 'trainig'. Did you mean 'training'",
        ),
        ("runs = 4", "runs = ", "is not valid TOML"),
        ("runs = 4", "seed = { low = 0, high = 9 }", "seed: Must be an integer"),
        ("steps = 600", "", "either steps or episodes"),
        ("steps = 600", "steps = 100\nscore = 'training'", "at least 180"),
        ("gridworld", "gridwold", "line 5, tasks.gridwold.task: Unknown task 'gridwold'. Did you"),
        ("size", "sise", "line 6, tasks.gridworld.sise: Unknown key 'sise'. Did you mean 'size'?"),
        ("slip = 0.2", "slip = 1.2", "line 7, tasks.gridworld.slip: slip must"),
        ("slip = 0.2", "slip = { low = 0, high = 1 }", "cannot be tuned"),
        ("slip = 0.2", "runs = 9", "line 7, tasks.gridworld.runs: This belongs at the top"),
        ("alpha", "alhpa", "line 10, learners.sarsa.alhpa: Unknown key 'alhpa'. Did you mean 'alp"),
        ("0.3", "1.3", "line 10, learners.sarsa.alpha: alpha must be a finite number from 0 to 1"),
        ("0.3", "true", "alpha must be a number, or a range"),
        ("0.3", "nan", "alpha must be a finite number"),
        ("0.3", "{ low = 0.1, hihg = 1 }", "alpha.hihg: Unknown key 'hihg'. Did you mean 'high'?"),
        ("0.3", "{ low = 0.5, high = 0.1 }", "line 10, learners.sarsa.alpha: low must be below"),
        ("0.3", "{ low = 0.5, high = 2 }", "from 0 to 1; got 2"),
        ("0.3", "{ low = '0', high = 1 }", "alpha.low: Must be a finite number; got '0'"),
        ("0.3", "{ low = 0, high = 1, scale = 'log' }", "low must be above 0"),
        ("0.3", "{ low = 0, high = 0.5, start = 0.6 }", "start must be within"),
        ("0.3", "{ low = 0, high = 1 }", "A range needs a [tuning] table"),
        ("alpha = 0.3", "seed = { low = 0, high = 9 }", "A seed is not a hyperparameter"),
        ("alpha = 0.3", "beta = 2\npolicy = 'greedy'", "beta has no effect"),
        ("alpha = 0.3", "policy = 'gredy'", "Did you mean 'greedy'?"),
        ("q_learning", "qlearning", '14, learners."=$Q$ <b>".learner: Unknown learner'),
        ("q_learning", "td", "has no policy"),
        ("q_learning", "absent.py:Rule", "There is no file"),
        ('"q_learning"', '"replay_q"\nperiod = 0', "line 15, "),
        ("[tasks", GRID + "[tasks", "No learner has a range"),
        ("[tasks", "[tuning]\nmethod = 'bayes'\n[tasks", "line 6, tuning.method: Unknown method"),
        ("[tasks", "[evaluation]\nepisode = 3\n[tasks", "Did you mean 'episodes'?"),
        ("[tasks", "[adastop]\nbatch = 3\n[tasks", "must divide runs"),
        ("[tasks", "[adastop]\nbatch = 1\n[tasks", "no result could be significant"),
        ("alpha = 0.3\nepsilon = 0.1", f"{RANGE}\nlam.values = [0, 1]\n{GRID}", "need 5 trials"),
    ],
)
def test_a_mistake_is_refused_with_its_place_before_any_work(old, new, message, tmp_path, command):
    (path := tmp_path / "wrong.toml").write_text(FILE.replace(old, new))
    code, _, errors = command("simulate", path, "--out", tmp_path / "out")
    assert code == 1 and str(path) in errors and message in errors
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named_before_any_work(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    small["learners"]["sarsa"]["alpha"] = {"low": 0.1, "high": 0.9}
    with pytest.raises(ModuleNotFoundError, match=re.escape("[tune]")):
        read_experiment(small | {"tuning": {"method": "random"}})


def test_the_command_writes_tables_and_a_report_and_keeps_experiments_apart(tmp_path, command):
    path, out = tmp_path / "mine.toml", tmp_path / "out"
    text = FILE.replace("alpha = 0.3", RANGE) + GRID + "[sensitivity]\nlevels = 3\nruns = 2\n"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    code, printed, _ = command("simulate", path, "--out", out)
    assert code == 0 and printed.startswith("Read 2 learners: ")
    assert json.loads((out / "run.json").read_text())["understood"][0] in printed
    scores = nrl.read_scores(out / "scores.csv")
    assert set(scores["algorithm"]) == {"sarsa", "=$Q$ <b>"}
    assert "'=$Q$" in (out / "scores.csv").read_text()
    assert sorted(scores["score"]) == sorted(nrl.run_experiment(path).scores["score"])
    assert len(pd.read_csv(out / "run_curves.csv")) == 2 * 4 * 3
    page = (out / "report.html").read_text()
    assert "<b>" not in page and all(
        x in page for x in ("Learning curves", "Tuning", "Sensitivity")
    )

    before = (out / "scores.csv").read_bytes()
    path.write_text(FILE)
    code, _, errors = command("simulate", path, "--out", out)
    assert code == 1 and "what has changed: tuning, sensitivity and learners.sarsa" in errors
    assert (out / "scores.csv").read_bytes() == before
    assert command("simulate", path, "--out", out, "--overwrite")[0] == 0
    assert not (out / "tuning.csv").exists()


def test_an_interrupted_experiment_resumes_to_the_same_numbers(small, tmp_path, monkeypatch):
    small["learners"]["sarsa"]["alpha"] = {"low": 0.01, "high": 1.0}
    small |= {"tuning": {"method": "bayesian", "trials": 6, "runs": 2}}
    monkeypatch.setattr(running, "_MOST_RUNS_IN_A_BATCH", 2)
    whole, done, perform = nrl.run_experiment(small), [], running.Job.perform

    def until_interrupted(batch):
        done.append(batch.key)
        if len(done) in (5, 10):  # within tuning, then within the final runs
            raise KeyboardInterrupt
        return perform(batch)

    monkeypatch.setattr(running.Job, "perform", until_interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            nrl.run_experiment(small, progress=tmp_path)
    damaged = next(tmp_path.glob("*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:300])
    resumed = nrl.run_experiment(small, progress=tmp_path, n_jobs=2)
    assert len(done) == 6 + 6 + 2 + 1  # tuning, final runs, the interrupted, the damaged
    for name in ("runs", "tuning", "curves"):
        assert_frame_equal(getattr(resumed, name), getattr(whole, name))


def test_edited_code_or_arrays_count_as_a_change(small, rule, tmp_path):
    arrays = {"transitions": [[[0.5, 0.5]] * 4], "rewards": str(tmp_path / "rewards.npy")}
    small |= {"learners": {"mine": {"learner": rule}}, "tasks": {"mdp": arrays}}
    np.save(arrays["rewards"], [[0, 1, 2, 3]])
    nrl.run_experiment(small, progress=tmp_path / "kept")
    nrl.run_experiment(small | {"title": "Renamed"}, progress=tmp_path / "kept")
    np.save(arrays["rewards"], [[0, 1, 2, 4]])
    with pytest.raises(ValueError, match=r"changed: tasks\.mdp\."):
        nrl.run_experiment(small, progress=tmp_path / "kept")
    source = tmp_path / "mine.py"
    source.write_text(source.read_text().replace("0.01", "0.02"))
    stored = json.loads((tmp_path / "kept" / "experiment.json").read_text())
    assert stored["format"] == 2
    assert parts(read_experiment(small))["learners.mine"] != stored["parts"]["learners.mine"]


@pytest.mark.parametrize(("record", "message"), [('{"format": 3}', "later"), ("[", "damaged")])
def test_progress_that_cannot_be_trusted_is_refused(record, message, small, tmp_path):
    (tmp_path / "experiment.json").write_text(record)
    with pytest.raises(ValueError, match=message):
        nrl.run_experiment(small, progress=tmp_path)
