"""What an experiment leaves in its folder, also when something gets in the way."""

import json
import os
import subprocess
import sys

import pytest
from scipy import stats

import neurorl as nrl
from neurorl.io.output import results_folder
from neurorl.report.paper import paper_tables

FILE = """
runs = 3
steps = 200
points = 1
[tuning]
method = "random"
trials = 2
runs = 1
[tasks.gym]
env = "FrozenLake-v1"
[learners.sarsa]
alpha = { low = 0.1, high = 0.5 }
"""
KILLED = """
import os, sys
from neurorl.io.output import results_folder
moves, move = [], os.replace
os.replace = lambda *x: os._exit(9) if len(moves) == int(sys.argv[2]) else moves.append(move(*x))
with results_folder(sys.argv[1]) as folder:
    for name in "ab":
        (folder / name).write_text("killed")
"""


def write(out, text, names="abc"):
    with results_folder(out) as folder:
        for name in names:
            (folder / name).write_text(text)


def contents(out):
    return {path.name: path.read_text() for path in out.iterdir()}


@pytest.mark.parametrize("locked", "abc")
def test_a_file_that_is_open_elsewhere_leaves_all_results_as_they_were(
    tmp_path, monkeypatch, locked
):
    def as_on_windows(source, target, move=os.replace):
        if tmp_path / locked in (source, target):
            raise PermissionError("in use")
        move(source, target)

    write(tmp_path, "old")
    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(OSError, match=f"{locked}, so no result was changed"):
        write(tmp_path, "new", "abcd")
    assert contents(tmp_path) == dict.fromkeys("abc", "old")


@pytest.mark.parametrize("n_moves", [1, 3])
def test_the_next_run_tidies_after_a_killed_one_but_not_a_living_one(tmp_path, n_moves):
    write(tmp_path, "old", "ab")
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(n_moves)]).returncode == 9
    with results_folder(tmp_path) as living:
        (living / "c").write_text("living")
        write(tmp_path, "new", "d")
    assert contents(tmp_path) == {"a": "killed", "b": "killed", "c": "living", "d": "new"}


def test_tables_and_versions_are_written_though_nobody_reads_the_output(tmp_path):
    (tmp_path / "e.toml").write_text(FILE)
    command = [sys.executable, "-m", "neurorl", "simulate", "e.toml", "--out", ".", "--jobs", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert "Welch" in (tmp_path / "tables.tex").read_text()
    versions = json.loads((tmp_path / "run.json").read_text())["versions"]
    assert {"optuna", "gymnasium"} < set(versions)


def test_the_papers_table_has_raw_returns_and_marks_the_best(small):
    small["tasks"]["50% chain"] = {"task": "chain", "slip": 0.2}
    small |= {"score": "training", "learners": {"oracle": {}, "random": {}}}
    small["learners"]["twin"] = {"learner": "oracle"}
    result = nrl.run_experiment(small)
    text = paper_tables(result)
    (row,) = [line for line in text.splitlines() if line.startswith(r"50\% chain")]
    _, oracle, random, twin = row.split(" & ")
    scores = result.scores.query("task == '50% chain' and algorithm == 'random'")["score"]
    low, high = stats.ttest_1samp(scores, 0).confidence_interval()
    mean, half_width = map(float, random.strip("$").split(r"\pm"))
    assert (mean - half_width, mean + half_width) == pytest.approx((low, high), abs=1)
    assert sorted(x[2:8] for x in (oracle, twin)) == ["mathbf", "underl"]
    assert "Welch's test" in text and "random choice at 0 and the oracle at 1" in text

    text = paper_tables(nrl.run_experiment(small | {"runs": 20, "adastop": {"batch": 10}}))
    assert "AdaStop" in text and "Welch" not in text and text.count(r"\underline") == 2
