"""Scores in every trainer's layout give the same long table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl.evaluation import prepare

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:Column 'env'")]
NAMES, STEPS = ["c51", "ppo_v2"], np.arange(1, 9) * 100
SCORES = np.random.default_rng(0).normal(size=(2, 3, 8)).round(3)  # algorithms x runs x steps
LOG = pd.DataFrame(
    {"score": SCORES.ravel()},
    pd.MultiIndex.from_product([NAMES, range(3), STEPS], names=["algorithm", "run", "step"]),
).reset_index()
RUNS = [(name, run, SCORES[k, run]) for k, name in enumerate(NAMES) for run in range(3)]


def made(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


def a_file_for_each_algorithm():
    for name, rows in LOG.groupby("algorithm"):
        rows = rows.drop(columns="algorithm").set_axis(["seed", "timesteps", "return"], axis=1)
        rows.to_csv(made(f"logs/{name}.csv"), index=False)


def a_column_for_each_algorithm():
    LOG.pivot(index=["run", "step"], columns="algorithm", values="score").to_csv(made("logs/w.csv"))


def monitors():
    for name, run, scores in RUNS:
        for worker in (0, 1):
            rows = pd.DataFrame({"r": scores, "l": 100, "t": np.arange(8.0)})[worker::2]
            text = '#{"t_start": 1.7e9, "env_id": "None"}\n' + rows.to_csv(index=False)
            made(f"logs/{name}/seed{run}/{worker}.monitor.csv").write_text(text)


def evaluations():
    for name, run, scores in RUNS:
        path = made(f"logs/{name}/CartPole-v1_{run}/evaluations.npz")
        np.savez(path, timesteps=STEPS, results=scores[:, None] + [-1, 1], ep_lengths=[[9, 9]] * 8)
        (path.parent / "0.monitor.csv").write_text("not read")


def tensorboard_csv():
    for name, run, scores in RUNS:
        rows = pd.DataFrame({"Wall time": 1.7e9, "Step": STEPS, "Value": scores})
        rows.to_csv(made(f"logs/run-{name}_{run}-tag-eval_mean_reward.csv"), index=False)


def tensorboard_events():
    """As PyTorch writes them: another scalar beside the score, and a second file after a pause."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    for name, run, scores in RUNS:
        for part in (0, 1):
            with open(made(f"logs/{name}__{run}__1700000000/e.tfevents.{part}.pc"), "wb") as file:
                for step, score in list(zip(STEPS, scores, strict=True))[4 * part : 4 * part + 4]:
                    logged = [("loss", 9), *(("eval/return", score + x) for x in (-1, 1))]
                    values = [{"tag": tag, "simple_value": x} for tag, x in logged]
                    event = Event(step=step, summary={"value": values})
                    RecordWriter(file).write(event.SerializeToString())


def tensorboard_json():
    for name, run, scores in RUNS:
        rows = np.column_stack([1.7e9 + STEPS, STEPS, scores]).tolist()
        made(f"logs/{name}_{run}.json").write_text(json.dumps(rows))


def wandb():
    ends = ("", "__MIN", "__MAX")
    lines = {f"{name}-seed-{run} - eval/return{x}": y for name, run, y in RUNS for x in ends}
    pd.DataFrame({"Step": STEPS, **lines, "notes": "x"}).to_csv(
        made("logs/export.csv"), index=False, quoting=1
    )


def records_of_curves():
    rows = [{"method": a, "seed": b, "xs": STEPS.tolist(), "ys": y.tolist()} for a, b, y in RUNS]
    made("logs/all.json").write_text(json.dumps(rows))


@pytest.mark.parametrize(
    "write",
    [
        a_file_for_each_algorithm,
        a_column_for_each_algorithm,
        monitors,
        evaluations,
        tensorboard_csv,
        tensorboard_json,
        tensorboard_events,
        wandb,
        records_of_curves,
    ],
)
def test_training_logs(write):
    write()
    found = nrl.read_scores("logs")[LOG.columns].sort_values(["algorithm", "run", "step"])
    pd.testing.assert_frame_equal(found.reset_index(drop=True), LOG, check_dtype=False)


def test_rliables_arrays():
    arrays = dict(zip(NAMES, SCORES, strict=True))  # runs x tasks
    by_task = {name: {f"game{k}": x[:, k].tolist() for k in range(8)} for name, x in arrays.items()}
    np.savez("all.npz", **arrays)
    Path("all.json").write_text(json.dumps({name: x.tolist() for name, x in arrays.items()}))
    Path("nested.json").write_text(json.dumps(by_task, indent=2))
    for name in NAMES:
        made(f"json/{name}.json").write_text(json.dumps(by_task[name]))
        np.save(made(f"npy/{name}.npy"), arrays[name])
    for path in ("all.npz", "all.json", "nested.json", "json", "npy"):
        found = nrl.read_scores(path).sort_values(["algorithm", "run", "task"])
        assert found["algorithm"].unique().tolist() == NAMES
        assert_allclose(found["score"], SCORES.ravel())
    with pytest.raises(ValueError, match="could be algorithms or tasks"):
        nrl.read_scores("json/c51.json")
    assert nrl.read_scores("json/c51.json", {"algorithm": "key"})["algorithm"].nunique() == 8


def test_a_column_for_each_algorithm_may_end_early():
    Path("w.csv").write_text(",one,two\n0,1,4\n1,2,5\n2,3,\nMean,2,4.5\n")
    with pytest.warns(UserWarning, match="fewer runs|'Mean'"):
        found = nrl.read_scores("w.csv").groupby("algorithm")["score"].agg(list)
    assert found.to_dict() == {"one": [1, 2, 3], "two": [4, 5]}


def test_names_that_could_mean_several_things_take_a_pattern(command):
    for task in ("maze", "pong"):
        for name, run, scores in RUNS:
            rows = pd.DataFrame({"step": STEPS, "score": scores})
            rows.to_csv(made(f"logs/{task}/{name}/{run}.csv"), index=False)
    assert "--names" in command("compare", "logs")[2]
    options = ["--names", "{task}/{algorithm}/{run}", "--where", "step <= 500", "--resamples", 100]
    code, out, _ = command("compare", "logs", *options)
    said = json.loads(Path("comparison/run.json").read_text())["understood"]
    assert code == 0 and out.startswith("\n".join(said))
    assert said[:3] == [
        "Read 60 scores, in 12 files.",
        "2 algorithms: c51 and ppo_v2.",
        "2 tasks: maze and pong.",
    ]


def test_wandbs_means_over_runs_and_several_metrics_are_refused():
    lines = {"algo: ppo - r": 1.0, "algo: ppo - r__MIN": 0.0, "algo: ppo - r__MAX": 2.0}
    pd.DataFrame({"Step": STEPS, **lines, "a-1 - loss": 3.0}).to_csv("w.csv", index=False)
    with pytest.raises(ValueError, match=r"which metric.*r and loss"):
        nrl.read_scores("w.csv")
    with pytest.raises(ValueError, match="mean of a group"):
        nrl.read_scores("w.csv", {"score": "r"})
    assert set(nrl.read_scores("w.csv", {"score": "loss"})["score"]) == {3}


def test_a_column_that_groups_the_runs_is_understood_or_named():
    table = pd.DataFrame({"algorithm": [*"aaaabbbb"], "run": range(8), "score": range(8)})
    table.assign(env=[*"xxyyxxyy"]).to_csv("s.csv", index=False)
    assert prepare(nrl.read_scores("s.csv")).groups == ["x", "y"]
    assert "task=level" in prepare(table.assign(level=[*"xxyyxxyy"])).notes[0]


@pytest.mark.parametrize("nonfinite", ["error", "drop", "worst"])
def test_empty_cells_between_evaluations_are_not_scores(nonfinite):
    sparse = LOG.assign(score=LOG["score"].where(LOG["step"] % 200 == 100))
    found = prepare(sparse, nonfinite=nonfinite, curve_score="mean")
    assert_allclose(found.table["score"], prepare(sparse.dropna(), curve_score="mean").table.score)
    assert "24 rows" in found.notes[0]


def test_a_run_that_stops_scoring_has_still_failed():
    sparse = LOG.assign(score=LOG["score"].where(LOG["step"] % 200 == 100))
    sparse.loc[6, "score"] = np.nan
    with pytest.raises(ValueError, match="empty, NaN or infinite in rows 5, 6 and 7"):
        prepare(sparse)


@pytest.mark.parametrize("offset", [0, 37])
def test_a_resumed_run_is_named_but_shuffled_rows_are_not(offset):
    resumed = LOG.copy()
    resumed.loc[4:7, "step"] = STEPS[:4] + offset
    with pytest.raises(ValueError, match=r"goes backwards in row 4 .algorithm c51"):
        prepare(resumed)
    assert_allclose(
        prepare(LOG.sample(frac=1, random_state=0)).table.score, SCORES[..., -1].ravel()
    )


@pytest.mark.filterwarnings("ignore:Column 'participant'")
def test_a_wide_tables_labels_are_not_algorithms():
    Path("w.csv").write_text("id,participant,one,two\n1,7,1,4\n2,8,2,5\n")
    found = prepare(nrl.read_scores("w.csv"))
    assert (found.names, found.paired) == (["one", "two"], True)


def test_files_that_may_be_tasks_are_not_pooled_in_silence():
    for k, task in enumerate(["maze", "pong"]):
        LOG.assign(run=LOG["run"] + 3 * k).to_csv(made(f"logs/{task}.csv"), index=False)
    with pytest.warns(UserWarning, match="pooled"):
        nrl.read_scores("logs")
    assert prepare(nrl.read_scores("logs", names="{task}")).groups == ["maze", "pong"]


def test_an_array_for_each_run_is_its_curve():
    for name, run, scores in RUNS:
        np.save(made(f"logs/{name}_{run}.npy"), scores)
    with pytest.warns(UserWarning, match="Each file is taken as a run"):
        found = nrl.read_scores("logs")
    assert_allclose(found["score"], LOG["score"])
    assert found[["algorithm", "run", "step"]].nunique().tolist() == [2, 3, 8]


def test_a_column_for_each_algorithm_may_have_remarks_but_no_stray_word():
    Path("s.csv").write_text("ppo,dqn,Remarks\n1,2,rerun\n3,4,\n5,6,\n")
    assert nrl.read_scores("s.csv")["score"].tolist() == [1, 3, 5, 2, 4, 6]
    Path("s.csv").write_text("ppo,dqn\n1,2\n3,crashed\n5,6\n")
    with pytest.raises(ValueError, match="'crashed' in line 3"):
        prepare(nrl.read_scores("s.csv"))
