"""From synthetic raw recordings, and from real ones, to the claims."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl import recordings as rec
from neurorl.observations.sensor import Kinetics

SIGNALS = {"da_cue": "cue", "da_outcome": "outcome"}


def clean_responses(n_sessions=1, n_trials=200):
    params = {"alpha": 0.3, "beta": 4}
    sim = nrl.simulate("bandit", "sarsa", params, n_sessions=n_sessions, n_trials=n_trials, rng=0)
    return sim, nrl.record(sim, snr=np.inf)


def test_the_sensor_adds_a_pulse_with_a_peak_of_one_at_each_exact_time():
    grid, times = np.arange(0, 9, 0.013), np.array([1.2345, 1.9, 20])
    lags = np.maximum(grid[:, None] - times - 0.1, 0)
    expected = 4 * (np.exp(-lags / 0.4) - np.exp(-lags / 0.2)) @ [1, -2, 1]
    found = Kinetics(0.2, 0.4, 0.1).respond(grid, times, np.array([[1], [-2], [1]]))
    assert_allclose(found[:, 0], expected, atol=1e-12)


def test_the_encoding_model_separates_overlapping_events_and_finds_the_sensor():
    sim, trials = clean_responses()
    made = {"rise": 0.1, "decay": 0.8, "delay": (0.3, 0.9), "bleaching": 0, "rng": 1}
    recording, events = rec.synthetic_photometry(trials, **made)[0]
    events = events.merge(sim.steps[["trial", "event", "rpe"]])
    cleaned = rec.preprocess(recording.drop(index=range(9000, 9500)), scale="dff")
    found = rec.encode(cleaned, events, "rpe")
    assert_allclose(found.kinetics[:2], [0.1, 0.8], rtol=0.15)
    # Over repeated recordings the decay's SD is 0.016 s; five refits know it to a factor of three.
    assert 0.016 / 3 < found.params["decay"].stderr < 0.016 * 3
    assert_allclose(found.weights.query("regressor == 'rpe'")["weight"], 5, rtol=0.15)
    with pytest.raises(ValueError, match="outside the recording"):
        rec.encode(recording[:40_000], events)


def test_a_low_baseline_clips_negative_errors():
    trials = pd.DataFrame({"da_outcome": np.tile([2.0, -2.0], 100)})
    spikes, events = rec.synthetic_spikes(trials, rng=2)[0]
    rates = rec.responses(spikes, events, (0.1, 0.2))["da_outcome"]
    assert rates[::2].mean() > 30 and rates[1::2].mean() == pytest.approx(-5, abs=0.3)


@pytest.mark.parametrize("kind", ["photometry", "spikes"])
def test_extract_feeds_a_fit_that_finds_the_learning_rate(kind, tmp_path, command):
    make, paths = getattr(rec, f"synthetic_{kind}"), [tmp_path / "raw.csv", tmp_path / "events.csv"]
    for table, path in zip(make(clean_responses(n_trials=600)[1], rng=3)[0], paths, strict=True):
        table.to_csv(path, index=False, float_format="%.4f")
    before, out = [path.read_bytes() for path in paths], tmp_path / "out"
    code, said, _ = command("extract", paths[0], "--events", paths[1], "--out", out)
    assert code == 0 and "600 trials" in said and [x.read_bytes() for x in paths] == before
    assert {x.name for x in out.iterdir()} == {
        "trials.csv",
        "traces.npz",
        "quality.png",
        "run.json",
    }
    fit = nrl.fit(nrl.read_trials(out / "trials.csv"), "sarsa", signals=SIGNALS, fit_to="signals")
    assert fit.table["alpha"].item() == pytest.approx(0.3, rel=0.15)


def test_extract_never_replaces_an_input_and_keeps_labels_as_text(tmp_path, command):
    recording, events = rec.synthetic_photometry(clean_responses(n_trials=12)[1], rng=4)[0]
    recording.to_csv(tmp_path / "raw.csv", index=False)
    events.replace({"cue": "$x_^$"}).to_csv(kept := tmp_path / "trials.csv", index=False)
    before, start = kept.read_bytes(), ("extract", tmp_path / "raw.csv", "--events", kept)
    code, _, error = command(*start, "--out", tmp_path)
    assert code == 1 and "would replace" in error and kept.read_bytes() == before
    assert command(*start, "--subject", "007", "--out", tmp_path / "out")[0] == 0
    found = nrl.read_trials(tmp_path / "out/trials.csv")
    assert "da_$x_^$" in found and found["subject"][0] == "007"


@pytest.mark.parametrize("name", ["m53_NAc_L-2019-11-24-093939.ppd", "signal.csv.gz"])
def test_akams_motion_slope_and_cue_response(reference, name):
    folder = reference / "data/akam_raw_dlight"
    recording, events = rec.read_signal(folder / name), folder / "events.csv"
    cleaned = rec.preprocess(recording)
    assert_allclose([cleaned.motion_slope, cleaned.motion_r2], [0.232, 0.060], atol=0.001)
    filtered = rec.preprocess(recording, bleaching="high_pass")
    found = rec.responses(filtered, events)["da_reward_cue"]
    assert_allclose([found.mean(), found.mean() / found.sem()], [1.24, 16.2], rtol=0.015)
    assert rec.align(filtered, events).mean().idxmax() == pytest.approx(0.91, abs=0.015)


def test_jeongs_seven_mice_respond_more_to_the_rewarded_cue(reference):
    folder = reference / "data/jeong2022_nacc_pavlovian"
    trials, traces = pd.read_csv(folder / "trials.csv"), np.load(folder / "traces.npz")
    found = rec.regress(trials, "da_cue", "cs_plus")
    assert (found.weights["weight"] > 0).sum() == 7
    assert found.summary["t"].item() == pytest.approx(4.57, abs=0.005)
    clusters = rec.regress(trials, traces["dff"], "cs_plus", time=traces["time"]).clusters
    start, stop = clusters.query("p_adjusted < 0.05")[["start", "stop"]].to_numpy()[0]
    assert -0.1 < start < 0.1 and stop > 1


def test_ainds_files_are_read_as_they_are(reference):
    folder = reference / "data/aind_foraging_nwb"
    trials = nrl.read_trials(folder / "*.nwb")
    expected = pd.read_csv(folder / "trials.csv").query("subject in [703548, 727456]")
    names = ["trial", "choice", "reward", "forced"]
    assert_allclose(trials[trials["subject"].astype(int) != 705599][names], expected[names])
    table = nrl.fit(trials, "q_learning").table
    assert table["n_choices"].tolist() == [505, 0, 218]
    assert table["alpha"].notna().tolist() == [True, False, True]


@pytest.mark.parametrize(("readout", "ratio"), [("rpe", -1), ("value", 0)])
def test_close_events_neither_hide_nor_fake_a_prediction_error(readout, ratio):
    sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_sessions=5, rng=0)
    sessions = nrl.recordings.synthetic_photometry(
        nrl.record(sim, readout, 4, rng=1), delay=(0.5, 1), rng=2
    )
    tables = [
        nrl.recordings.responses(nrl.recordings.preprocess(x), events) for x, events in sessions
    ]
    assert [x.attrs["decay"] for x in tables] == pytest.approx([0.5] * 5, rel=0.15)
    options = {"signals": {"da_outcome": "outcome"}, "fixed": {"alpha": 0.3}}
    weights = nrl.fit(pd.concat(tables), "sarsa", **options).signals.iloc[0]
    assert weights["prediction_weight"] / weights["reward_weight"] == pytest.approx(ratio, abs=0.15)
