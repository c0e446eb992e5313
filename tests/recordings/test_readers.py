"""Every format gives the numbers that were put into it."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurorl as nrl
from neurorl.recordings import align, read_events, read_signal, read_spikes, responses

TIME = np.arange(400) / 20
TABLE = pd.DataFrame({"time": TIME, "signal": 2 + np.sin(TIME), "control": 1 + TIME / 100})


def write_ppd(path, words, **header):
    text = json.dumps({"sampling_rate": 20, "volts_per_division": [0.5, 0.25], **header}).encode()
    path.write_bytes(len(text).to_bytes(2, "little") + text + np.array(words, "<u2").tobytes())
    return path


def write_nwb(path, fill):
    pynwb = pytest.importorskip("pynwb")
    nwb = pynwb.NWBFile("synthetic", "1", datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC))
    fill(nwb, pynwb)
    with pynwb.NWBHDF5IO(path, "w") as file:
        file.write(nwb)
    return path


def test_ppd_words_are_volts_and_their_low_bits_are_events(tmp_path):
    words = [21, 8, 40, 16, 61, 24, 81, 33, 100]  # the last sample was cut short
    path = write_ppd(tmp_path / "a.ppd", words, mode="2 colour time div.", version=0.2)
    expected = [[0, 5, 1], [0.05, 10, 2], [0.1, 15, 3], [0.15, 20, 4]]
    assert_allclose(read_signal(path), expected)
    assert_allclose(read_signal(path, {"signal": "analog_2"}), np.array(expected)[:, [0, 2, 1]])
    assert read_events(path).to_numpy().tolist() == [[0.1, "digital_1"], [0.15, "digital_2"]]


def test_newer_pulsed_ppd_files_subtract_the_dark_sample(tmp_path):
    header = {"mode": "2EX_2EM_pulsed", "version": "1.1.0", "n_analog_signals": 2}
    path = write_ppd(tmp_path / "a.ppd", [20, 4, 16, 8, 40, 4, 32, 8], **header)
    assert_allclose(read_signal(path), [[0, 4, 1], [0.05, 9, 3]])


@pytest.mark.parametrize(("name", "cause"), [("a.ppd", "pyPhotometry header"), ("a.nwb", "NWB 2")])
def test_a_file_of_another_kind_is_named(tmp_path, name, cause):
    (tmp_path / name).write_text("time,signal\n0,1\n")
    with pytest.raises(ValueError, match=cause):
        read_signal(tmp_path / name)


def test_exported_tables_need_no_exact_column_names(tmp_path):
    exported = TABLE.assign(time=1000 * TIME).set_axis([" Time", "470 nm", "CONTROL"], axis=1)
    exported.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    found = read_signal(tmp_path / "a.csv", {"signal": "470 nm"}, time_unit="ms")
    pd.testing.assert_frame_equal(found, TABLE)
    with pytest.raises(ValueError, match="--column signal=THEIRS"):
        read_signal(tmp_path / "a.csv", time_unit="ms")
    with pytest.warns(UserWarning, match="one of 405 nm"):
        read_signal(TABLE.rename(columns={"control": "405 nm"}))


def test_channels_sampled_in_turns_keep_their_own_times():
    own = TABLE[["time", "control"]].assign(time=TIME + 0.025)
    expected = pd.concat([TABLE[["time", "signal"]], own]).sort_values("time", ignore_index=True)
    for found in (
        read_signal(expected),
        read_signal(TABLE.assign(control_time=TIME + 0.025)),
        read_signal(TABLE[["time", "signal"]], control=own),
        read_signal(TABLE, {"control": "iso"}, control=own.rename(columns={"control": "iso"})),
    ):
        pd.testing.assert_frame_equal(found, expected)
    assert list(read_signal(TABLE, {"control": None})) == ["time", "signal"]


def test_nwb_series_are_scaled_and_timed_as_the_file_says(tmp_path):
    def fill(nwb, pynwb):
        scaled = {"unit": "V", "conversion": 0.5, "offset": 3.0, "rate": 20.0, "starting_time": 7.0}
        nwb.add_acquisition(pynwb.TimeSeries(name="dLight", data=np.arange(50), **scaled))
        stamps = {"unit": "V", "timestamps": 7.02 + TIME[:50]}
        nwb.add_acquisition(pynwb.TimeSeries(name="isosbestic", data=np.ones(50), **stamps))
        nwb.add_acquisition(pynwb.TimeSeries(name="wheel", data=np.ones((50, 2)), **stamps))

    path = write_nwb(tmp_path / "a.nwb", fill)
    with pytest.raises(ValueError, match="dLight, isosbestic, wheel:0 and wheel:1"):
        read_signal(path)
    found = read_signal(path, {"signal": "dLight"})
    assert_allclose(found[["time", "signal"]].dropna().T, [7 + TIME[:50], 3 + np.arange(50) / 2])
    assert_allclose(found.dropna(subset="control")["time"], 7.02 + TIME[:50])


def test_nwb_photometry_finds_its_control_by_wavelength(tmp_path):
    ndx = pytest.importorskip("ndx_fiber_photometry")
    devices = pytest.importorskip("ndx_ophys_devices")

    def fill(nwb, pynwb):
        parts = {
            "optical_fiber": devices.OpticalFiber(
                name="f", fiber_insertion=devices.FiberInsertion()
            ),
            "excitation_source": devices.ExcitationSource(name="led"),
            "photodetector": devices.Photodetector(name="detector"),
        }
        for part in parts.values():
            nwb.add_device(part)
        indicator = devices.Indicator(name="sensor", label="dLight")
        table = ndx.FiberPhotometryTable(name="fiber_photometry_table", description="")
        for nm in (405.0, 470.0):
            light = {"excitation_wavelength_in_nm": nm, "emission_wavelength_in_nm": 525.0}
            table.add_row(location="NAc", indicator=indicator, **light, **parts)
        known = ndx.FiberPhotometryIndicators(indicators=[indicator])
        nwb.add_lab_meta_data(
            ndx.FiberPhotometry(
                name="p", fiber_photometry_table=table, fiber_photometry_indicators=known
            )
        )
        region = table.create_fiber_photometry_table_region(region=[0, 1], description="")
        data = {"data": TABLE[["control", "signal"]].to_numpy(), "unit": "V", "rate": 20.0}
        nwb.add_acquisition(
            ndx.FiberPhotometryResponseSeries(
                name="s", fiber_photometry_table_region=region, **data
            )
        )

    pd.testing.assert_frame_equal(read_signal(write_nwb(tmp_path / "a.nwb", fill)), TABLE)


def test_nwb_spikes_and_trials_give_rates_and_respect_what_was_observed(tmp_path, command):
    def fill(nwb, pynwb):
        nwb.add_unit(id=4, spike_times=np.arange(0.05, 40, 0.1), obs_intervals=[[0.0, 40.0]])
        nwb.add_unit(id=9, spike_times=[10.2, 10.4], obs_intervals=[[0.0, 20.0], [22.0, 40.0]])
        for name in ("tone_time", "reaction_time", "side"):
            nwb.add_trial_column(name, name)
        nwb.add_trial(start_time=9.0, stop_time=12.0, tone_time=10.0, reaction_time=0.4, side="L")
        nwb.add_trial(start_time=19.0, stop_time=22.0, tone_time=20.0, reaction_time=0.3, side="R")

    path = write_nwb(tmp_path / "a.nwb", fill)
    assert_allclose(responses(read_spikes(path, units=[4]), path, baseline=None)["da_tone"], 10)
    assert "no data from 20 to 22 s" in command("extract", path, "--out", tmp_path)[2]
    assert command("extract", path, "--skip-incomplete", "--out", tmp_path)[0] == 0
    found = pd.read_csv(tmp_path / "trials.csv")
    assert_allclose(found.filter(like="da_"), [[2 / 2], [np.nan]])
    assert found.loc[1, ["session", "trial", "side"]].tolist() == ["2025-03-04_05-06-07", 2, "R"]


def test_free_water_teaches_but_is_not_a_choice(tmp_path):
    names = [
        "animal_response",
        "rewarded_historyL",
        "rewarded_historyR",
        "auto_waterL",
        "auto_waterR",
    ]
    rows = [(0, 1, 0, 0, 0), (1, 0, 1, 0, 0), (2, 0, 0, 0, 0), (0, 0, 0, 1, 0), (1, 0, 0, 1, 0)]

    def fill(nwb, pynwb):
        for name in names:
            nwb.add_trial_column(name, name)
        for k, row in enumerate(rows):
            nwb.add_trial(
                start_time=k + 0.0, stop_time=k + 0.5, **dict(zip(names, row, strict=True))
            )

    found = nrl.read_trials(write_nwb(tmp_path / "a.nwb", fill))[["choice", "reward", "forced"]]
    assert_array_equal(found, [[0, 1, 0], [1, 1, 0], [np.nan, 0, 0], [0, 1, 1], [1, 0, 1]])


def test_pynapple_objects_are_read_as_they_are():
    nap = pytest.importorskip("pynapple")
    frame = nap.TsdFrame(TIME, TABLE[["signal", "control"]].to_numpy(), columns=["470", "control"])
    pd.testing.assert_frame_equal(read_signal(frame, {"signal": "470"}), TABLE)
    ramp, cues = nap.Tsd(TIME, TIME), nap.Ts(np.array([5.0, 9.0]))
    assert_allclose(align(ramp, cues)[1.0], [6, 10])
    assert_allclose(responses(ramp, {"cue": cues})["da_cue"], 1)
    trials = nap.IntervalSet([5, 9], [6, 10], metadata={"reward": [0, 1]})
    assert_allclose(responses(ramp, trials)[["reward", "da_start"]], [[0, 1], [1, 1]])
    support = nap.IntervalSet([0, 11], [10, 20])
    group = nap.TsGroup({3: nap.Ts(TIME + 0.01), 5: nap.Ts(TIME[::2] + 0.01)}, time_support=support)
    assert_allclose(responses(group, cues, baseline=None)["da_event"], 15)
    with pytest.raises(ValueError, match="no data from 10 to 11 s"):
        responses(group, [9.5])


def test_with_three_leds_the_third_channel_is_the_control(tmp_path):
    path = write_ppd(tmp_path / "a.ppd", [20, 40, 60] * 2, mode="3EX_2EM_pulsed", version="1.0")
    assert_allclose(read_signal(path), [[0, 5, 15], [0.05, 5, 15]])
    with pytest.raises(ValueError, match=r"mode '4 colour time div.' is not one of"):
        read_signal(write_ppd(path, [1] * 8, mode="4 colour time div.", version=0.3))


def test_lost_chunks_of_a_ppd_are_gaps_and_clipping_is_noted(tmp_path):
    words = np.random.default_rng(0).integers(2000, 3000, (400, 2, 2)) * [2, 0] + [1, 20]
    words[100:110], words[200:203, 0, 0] = 0, 65535
    path = write_ppd(tmp_path / "a.ppd", words, mode="2EX_1EM_pulsed", version="1.1")
    cleaned = nrl.recordings.preprocess(path)
    assert_allclose(cleaned.gaps, [[4.95, 5.5]])
    assert "signal is at the photodetector's ceiling in 0.75%" in cleaned.notes[0]
    with pytest.raises(ValueError, match="no events"):  # the line never fell
        read_events(path)


def with_series(path, names, more=lambda nwb, pynwb: None):
    def fill(nwb, pynwb):
        for k, name in enumerate(names):
            series = pynwb.TimeSeries(name=name, data=TIME + k, unit="V", rate=20.0)
            nwb.add_acquisition(series)
        more(nwb, pynwb)

    return write_nwb(path / "a.nwb", fill)


@pytest.mark.parametrize(
    ("names", "role"),
    [(["running_speed"], "signal"), (["signal", "laser_control_voltage"], "control")],
)
def test_a_doubtful_nwb_series_is_never_taken(tmp_path, names, role):
    with pytest.raises(ValueError, match=f"which series is the {role}.*{names[-1]}"):
        read_signal(with_series(tmp_path, names))


def test_nwbs_invalid_times_are_gaps_and_the_series_are_named(tmp_path):
    path = with_series(
        tmp_path, ["dLight", "iso"], lambda nwb, _: nwb.add_invalid_time_interval(5.0, 6.0)
    )
    found = read_signal(path)
    assert len(found) == 379 and not found["time"].between(5, 6).any()
    assert found.attrs["channels"] == {"signal": "dLight", "control": "iso"}


def test_equal_names_in_two_nwb_modules_stay_apart(tmp_path):
    def more(nwb, pynwb):
        for level, name in enumerate(["left", "right"]):
            series = pynwb.TimeSeries(name="dff", data=TIME * 0 + level, unit="V", rate=20.0)
            inner = pynwb.behavior.BehavioralTimeSeries(series, name="traces")
            nwb.create_processing_module(name, name).add(inner)

    with pytest.raises(ValueError, match="left/traces/dff and right/traces/dff"):
        read_signal(path := with_series(tmp_path, [], more))
    assert set(read_signal(path, {"signal": "right/traces/dff"})["signal"]) == {1}


@pytest.mark.parametrize("has_trials", [False, True])
def test_nwb_events_outside_the_trials_table_or_ragged(tmp_path, has_trials):
    def more(nwb, pynwb):
        tones = pynwb.TimeSeries(name="tone", data=[1, 1], unit="n", timestamps=[2.0, 12.0])
        nwb.create_processing_module("behavior", "").add(pynwb.behavior.BehavioralEvents(tones))
        nwb.create_time_intervals("water").add_row(start_time=13.0, stop_time=13.5)
        if has_trials:
            nwb.add_trial_column("lick_times", "", index=True)
            nwb.add_trial(start_time=1.0, stop_time=9.0, lick_times=[3.0, 3.2])
            nwb.add_trial(start_time=11.0, stop_time=19.0, lick_times=[])

    path = with_series(tmp_path, [], more)
    events = read_events(path, ["tone", "water"]).dropna(subset="time")
    assert events[["time", "event"]].to_numpy().tolist() == [
        [2, "tone"],
        [12, "tone"],
        [13, "water"],
    ]
    if has_trials:
        assert_allclose(read_events(path).query("event == 'lick'")["time"], [3, np.nan])
