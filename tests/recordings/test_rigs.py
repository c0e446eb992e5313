"""Rigs' recordings give the channels and the events that were put into them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurorl.recordings import (
    encode,
    preprocess,
    read_events,
    read_signal,
    regress,
    responses,
    synchronise,
)

RNG = np.random.default_rng(0)
TIME, CUES = np.arange(8000) / 20, np.arange(10, 390, 10) + RNG.integers(0, 60, 38) / 20
SIZES, SLOPE = RNG.uniform(1, 3, 38), 1.6
MOTION = np.convolve(RNG.normal(0, 0.1, 8000), np.ones(10), "same")
SINCE = TIME[:, None] - CUES
DOPAMINE = np.where(SINCE > 0, np.exp(-2 * np.abs(SINCE)), 0) @ SIZES
RAW = pd.DataFrame(
    {
        "time": TIME,
        "signal": 100 + 10 * np.exp(-TIME / 300) + DOPAMINE + SLOPE * MOTION,
        "control": 60 + 6 * np.exp(-TIME / 300) + MOTION + RNG.normal(0, 0.02, 8000),
    }
)
EVENTS = pd.DataFrame({"trial": range(38), "cue_time": CUES})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.to_csv("events.csv", index=False)


def frames(**more):
    levels = RAW[["control", "signal"]].to_numpy().ravel()
    return pd.DataFrame({"Timestamp": np.arange(16000) / 40, "Region0G": levels, **more})


@pytest.mark.parametrize(
    "leds", [{"LedState": [1, 2]}, {"Flags": [17, 274]}, {"led": [405, 465]}], ids=str
)
def test_interleaved_leds_are_split(leds):
    frames(**{name: x * 8000 for name, x in leds.items()}).to_csv("npm.csv", index=False)
    found = read_signal("npm.csv")
    assert_allclose(found[["time", "control"]].dropna(), RAW[["time", "control"]])
    assert_allclose(found[["time", "signal"]].dropna(), RAW[["time", "signal"]] + [0.025, 0])


def test_an_unlabelled_alternation_is_refused_but_mains_hum_is_not():
    columns = {"time": "Timestamp", "signal": "Region0G"}
    with pytest.raises(ValueError, match="alternates between 2 levels"):
        read_signal(frames(), columns)
    found = read_signal(frames(n=range(16000)), columns | {"led": "415 + 55 * (n % 2)"})
    assert_allclose(found["signal"].dropna(), RAW["signal"])
    time = np.arange(8000) / 130
    read_signal(pd.DataFrame({"time": time, "signal": np.sin(2 * np.pi * 60 * time)}))


@pytest.mark.parametrize("turn", [1, 25])
def test_leds_that_take_turns_of_many_samples_are_refused_but_hum_in_coarse_steps_is_not(turn):
    time, noise = np.arange(8000) / 1000, RAW["control"]
    with pytest.raises(ValueError, match=f"every {2 * turn} samples"):
        read_signal(RAW.assign(time=time, signal=noise + 20 * (RAW.index // turn % 2)))
    for steps in (1, 3, 1000):
        read_signal(RAW.assign(time=time, signal=np.round(steps * np.sin(100 * np.pi * time))))


def test_a_red_region_is_under_the_yellow_led():
    table = pd.DataFrame({"time": np.arange(30) / 30, "LedState": [7, 0, 0] + [1, 2, 4] * 9})
    table = table.assign(R1=table["LedState"])
    for name, level in {"R1": 4, "R1:470": 2}.items():
        found = read_signal(table, {"signal": name})
        assert (set(found["signal"].dropna()), set(found["control"].dropna())) == ({level}, {1})


def test_ibls_channels_equal_those_split_by_hand(reference):
    stem = reference / "data/ibl_neurophotometrics/_neurophotometrics_fpData"
    table = pd.read_parquet(f"{stem}.raw.pqt")
    found = read_signal(f"{stem}.raw.pqt", {"signal": "Region4G"})
    for role, code in {"signal": 2, "control": 1}.items():
        by_hand = table.loc[table["Flags"] % 8 == code, ["Timestamp", "Region4G"]]
        assert_array_equal(found[["time", role]].dropna(), by_hand)
    assert "at 15 Hz" in repr(preprocess(found))
    edges = pd.read_parquet(f"{stem}.digitalInputs.pqt")
    assert_array_equal(read_events(f"{stem}.digitalInputs.pqt").time, edges.Timestamp[edges.Value])


def test_several_regions_in_one_extraction(command):
    table = frames(LedState=[1, 2] * 8000)
    table.assign(Region1G=300 - table["Region0G"]).to_csv("npm.csv", index=False)
    call = ["extract", "npm.csv", "--events", "events.csv", "--out", "out"]
    assert "Region0G and Region1G" in command(*call)[2]
    code, out, _ = command(*call, "--region", "NAc=Region0G", "--region", "Region1G")
    trials = pd.read_csv("out/trials.csv")
    by_hand = preprocess(RAW.assign(time=TIME + 0.025, control_time=TIME))
    assert code == 0
    assert_allclose(trials["da_cue_NAc"], responses(by_hand, EVENTS)["da_cue"], rtol=1e-6)
    assert_allclose(trials["da_cue_Region1G"], -trials["da_cue_NAc"], atol=1e-3)
    with open("out/run.json") as file:
        said = json.load(file)["understood"]
    assert out.startswith("\n".join(said)) and "NAc: Control: Region0G at 415 nm" in said


def test_dorics_table_with_a_ttl_line_and_a_log_on_another_clock(command):
    line = ((SINCE >= -1e-9) & (SINCE < 0.2)).any(axis=1).astype(int)
    table = RAW.assign(line=line).set_axis(
        ["Time(s)", "AIn-1 - Dem", "AIn-2 - Dem", "DI/O-1"], axis=1
    )
    with open("doric.csv", "w") as file:
        file.write("---,Analog In. | Ch.1,Analog In. | Ch.2,Digital I/O | Ch.1,\n")
        file.write(table.to_csv(index=False, lineterminator=",\n"))
    assert_allclose(read_events("doric.csv")["time"], CUES)
    log = pd.DataFrame({"time": (CUES + 50) * 1.0001, "event": "tone"})
    log.to_csv("log.csv", index=False)
    call = ["extract", "doric.csv", "--column", "signal=AIn-1 - Dem", "--out", "out"]
    call += ["--column", "control=AIn-2 - Dem"]
    expected = responses(preprocess(RAW), EVENTS)["da_cue"]
    for options in (
        ["--event", "cue=DI/O-1"],
        ["--events", "log.csv", "--event", "cue=tone", "--sync", "tone=DI/O-1"],
    ):
        assert command(*call, *options)[0] == 0
        assert_allclose(pd.read_csv("out/trials.csv")["da_cue"], expected, atol=1e-6)


def test_clocks_are_linked_despite_missing_pulses_but_never_by_a_guess():
    sent = np.cumsum(np.random.default_rng(1).uniform(0.5, 9.5, 700))
    received = 1.0002 * sent + 33
    moved = synchronise({"sync": sent[:-40]}, "sync", np.delete(received, [0, 1, 2, 350]))
    assert_allclose(moved["time"], received[:-40])
    for theirs, ours in [(np.arange(100.0), np.arange(90.0)), (sent[:300], sent[400:])]:
        with pytest.raises(ValueError, match="Check that both are of one session"):
            synchronise({"sync": theirs}, "sync", ours)


def test_a_control_file_has_the_signals_column_names():
    for name in ("signal", "control"):
        RAW[["time", name]].set_axis(["t", "data"], axis=1).to_csv(f"{name}.csv", index=False)
    for more in ({}, {"control": "data"}):
        columns = {"time": "t", "signal": "data", **more}
        assert_allclose(read_signal("signal.csv", columns, control="control.csv"), RAW)


def test_a_nearly_empty_control_is_not_blamed_on_the_unit():
    with pytest.raises(ValueError, match="control is empty in 7,992 of 8,000 rows"):
        read_signal(RAW.assign(control=RAW["control"][::1000]))
    with pytest.raises(ValueError, match="control is empty in 7,900 of 8,000 rows"):
        read_signal(RAW.assign(control=RAW["control"][:100]))


@pytest.mark.parametrize("cell", [3.0, 0, "12..5"])
def test_one_bad_timestamp_does_not_hide_its_event(cell):
    table = EVENTS.assign(outcome_time=(CUES + 2).astype(object), reaction_time=SIZES)
    assert set(read_events(table)["event"]) == {"cue", "outcome"}
    table.loc[20, "outcome_time"] = cell
    table.to_csv("e.csv", index=False)
    with pytest.raises(ValueError, match=r"'outcome_time'.*fails to rise in lines? 22"):
        read_events("e.csv")


def test_a_typo_is_named():
    events = read_events(EVENTS).reset_index(drop=True)
    events.loc[3, "event"] = "cue."
    with pytest.warns(UserWarning, match=r"'cue.' occurs only in row 3.*Did you mean 'cue'"):
        responses(RAW, events)


def with_artefact(table, columns, rows, level):
    table = table.copy()
    table.loc[rows, columns] = level
    return table


@pytest.mark.parametrize("columns", [["control"], ["signal"], ["signal", "control"]], ids=str)
@pytest.mark.parametrize(
    ("rows", "level"), [([0], 360), (range(4000, 4006), 0), (range(30), 360), (range(900, 920), 1)]
)
def test_an_artefact_does_not_steer_the_motion_slope(columns, rows, level):
    cleaned = preprocess(with_artefact(RAW, columns, rows, level))
    assert cleaned.motion_slope == pytest.approx(SLOPE, rel=0.05)
    assert cleaned.notes


def test_rare_large_movements_are_fitted_and_not_discounted():
    rng = np.random.default_rng(2)
    bumps = np.exp(-((TIME[:, None] - rng.uniform(0, 400, 6)) ** 2) / 0.1) @ rng.uniform(3, 6, 6)
    noisy = RAW.assign(
        signal=100 + DOPAMINE - 2 * bumps, control=rng.normal(60, 0.05, 8000) - bumps
    )
    assert preprocess(noisy).motion_slope == pytest.approx(2, rel=0.05)


def test_a_clean_recording_gets_the_least_squares_slope_and_shows_itself():
    cleaned = preprocess(RAW)
    x, y = (cleaned.table.eval(x) for x in ("control - control_bleaching", "raw - bleaching"))
    assert cleaned.motion_slope == pytest.approx(np.polyfit(x, y, 1)[0])
    assert cleaned.table["signal"].std(ddof=0) == pytest.approx(1)
    assert "<p>Motion: slope" in cleaned._repr_html_() and len(cleaned.plot().axes) == 4


@pytest.mark.parametrize(("rows", "level"), [([0], 3.3), (range(300_000, 300_039), 0)])
def test_akams_slope_survives_artefacts(reference, rows, level):
    raw = read_signal(reference / "data/akam_raw_dlight/m53_NAc_L-2019-11-24-093939.ppd")
    cleaned = preprocess(with_artefact(raw, ["signal", "control"], rows, level))
    assert cleaned.motion_slope == pytest.approx(0.232, rel=0.05)


def test_regressions_and_encodings_show_themselves():
    events = read_events(EVENTS.assign(size=SIZES))
    encoding = encode(preprocess(RAW), events, "size")
    peaks = [line.get_ydata().max() for line in encoding.plot().lines[:2]]
    assert_allclose(peaks, encoding.weights["weight"], rtol=0.02)
    trials = responses(RAW, events).assign(subject=np.arange(38) // 13)
    regression = regress(trials, "da_cue", "size")
    assert regression.plot().get_xticklabels()[0].get_text() == "size"
    assert all("<table" in x._repr_html_() for x in (encoding, regression))
