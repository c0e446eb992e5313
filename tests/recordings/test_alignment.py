"""Cleaning and cutting, on signals whose answer is known on paper."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neurorl.recordings import align, preprocess, read_events, read_signal, responses

TIME = np.arange(30_000) / 50
RAMP = pd.DataFrame({"time": TIME, "signal": TIME})
CUES = np.arange(20, 580, 10.0)


def events(kinds, times, **columns):
    return pd.DataFrame({"time": times, "event": kinds.split(), **columns})


def shaking(time):
    return 0.05 * np.sin(7 * time) + 0.05 * np.sin(2.3 * time)


def raw(time, control_time):
    """A wave of dopamine, under bleaching, with 0.7 of the control's motion."""
    signal = 2 + np.exp(-time / 400) + 0.3 * np.exp(-time / 30) + 0.02 * np.sin(4 * time)
    control = 1 + 0.2 * np.exp(-control_time / 900) + shaking(control_time)
    return read_signal(
        pd.DataFrame({"time": time, "signal": signal + 0.7 * shaking(time)}),
        control=pd.DataFrame({"time": control_time, "control": control}),
    )


@pytest.mark.parametrize(
    "control_time", [TIME, TIME + 0.01, np.arange(0, 600, 1 / 37)], ids=["same", "turns", "slower"]
)
def test_bleaching_and_motion_come_out_whatever_the_controls_clock(control_time):
    cleaned = preprocess(raw(TIME, control_time), scale="none")
    assert cleaned.motion_slope == pytest.approx(0.7, abs=0.005)
    error = cleaned.table["signal"] - 0.02 * np.sin(4 * cleaned.table["time"])
    assert error.std() < 0.02 * 0.02


def test_scales_and_units():
    recording = raw(TIME, TIME)
    z = preprocess(recording).table["signal"]
    assert_allclose([z.mean(), z.std()], [0, 1], atol=1e-4)
    assert_allclose(preprocess(recording * [1, 1e-9, 1e4]).table["signal"], z, atol=1e-3)
    dff = preprocess(recording, scale="dff").table["signal"]
    baseline = 2 + np.exp(-TIME / 400) + 0.3 * np.exp(-TIME / 30)
    assert np.std(dff - 100 * 0.02 * np.sin(4 * TIME) / baseline) < 0.02
    with pytest.raises(ValueError, match="needs raw fluorescence"):
        preprocess(recording - [0, 3, 0], scale="dff")


def test_a_gap_in_either_channel_is_found_and_never_bridged():
    cleaned = preprocess(raw(np.delete(TIME, np.s_[5001:5100]), np.delete(TIME, np.s_[9976:10100])))
    assert_allclose(cleaned.gaps, [[100, 102], [199.5, 202]])
    with pytest.raises(ValueError, match=r"2 of 56 windows .* gap .* no data from 100 to 102 s"):
        responses(cleaned, CUES)
    found = responses(cleaned, CUES, skip_incomplete=True)
    assert found["event_time"][found["da_event"].isna()].tolist() == [100, 200]


@given(st.integers(0, 2**32), st.floats(0.98, 1.02), st.floats(-1e3, 2e9))
def test_events_follow_timestamps_not_a_nominal_rate(seed, pace, zero):
    rng = np.random.default_rng(seed)
    time = np.delete(pace * TIME + rng.uniform(0, 0.005, len(TIME)), rng.integers(0, 1000, 99) * 30)
    found = align(pd.DataFrame({"time": zero + time, "signal": time}), zero + CUES, step=0.1)
    assert_allclose(found, CUES[:, None] + np.linspace(-1, 3, 41), atol=0.01)


def test_the_baseline_is_before_the_trial_and_a_window_ends_at_the_next_event():
    table = events("cue outcome cue cue outcome", [10, 10.6, 20, 30, 30.6])
    with pytest.warns(UserWarning, match=r"0\.6 s apart"):
        found = responses(RAMP, table)
    assert found.attrs["windows"] == {"cue": (0, 0.6), "outcome": (0, 1)}
    assert_allclose(found[["da_cue", "da_outcome"]], [[0.8, 1.6], [0.8, np.nan], [0.8, 1.6]])
    assert_allclose(align(RAMP, found["outcome_time"], baseline=(-1, 0))[2.0], [2.5, np.nan, 2.5])


def test_a_known_decay_takes_the_cues_tail_out_of_the_outcome():
    tail = 5 + np.where(TIME > 10, np.exp(-np.abs(TIME - 10) / 0.7), 0)
    found = responses(RAMP.assign(signal=tail), events("cue outcome", [10, 10.6]), decay=0.7)
    assert found["da_cue"].item() == pytest.approx(0.7 * (1 - np.exp(-6 / 7)) / 0.6, abs=0.02)
    assert abs(found["da_outcome"].item()) < 1e-4


def test_further_columns_reach_the_trials():
    columns = {"choice": [None, "L", "R", "R"], "reward": [0, 1, 0, 0], "subject": "007"}
    found = responses(RAMP, events("cue outcome cue outcome", [10, 12, 20, 22], **columns))
    assert found[["subject", "trial", "choice", "reward_outcome"]].to_numpy().tolist() == [
        ["007", 1, "L", 1],
        ["007", 2, "R", 0],
    ]


def test_a_table_of_trials_gives_what_its_events_do():
    wide = pd.DataFrame({"tone": [10, 20, 30], "water": [12, np.nan, 32], "choice": [1, np.nan, 0]})
    found = responses(RAMP, read_events(wide, {"cue": "tone", "outcome": "water"}))
    long = events("cue outcome cue cue outcome", [10, 12, 20, 30, 32], choice=[1, 1, np.nan, 0, 0])
    pd.testing.assert_frame_equal(found, responses(RAMP, long))
    pd.testing.assert_frame_equal(responses(RAMP, found), found, check_like=True)


def test_either_of_two_cues_starts_a_trial():
    table = events("plus water minus minus plus water minus", [10, 12, 20, 30, 40, 42, 50])
    found = responses(RAMP, table)[["plus_time", "water_time", "minus_time"]].fillna(0)
    assert_allclose(found, [[10, 12, 0], [0, 0, 20], [0, 0, 30], [40, 42, 0], [0, 0, 50]])


@pytest.mark.parametrize(
    ("kinds", "times", "cause"),
    [
        ("water cue water cue water", [12, 20, 22, 30, 32], "where trials start"),
        ("cue lick lick cue lick", [10, 11, 12, 20, 21], "'lick' happens more than once"),
        ("cue water water cue water cue water", [10, 12, 22, 30, 32, 40, 42], "'water'"),
    ],
)
def test_events_that_do_not_fall_into_trials_are_refused(kinds, times, cause):
    with pytest.raises(ValueError, match=cause):
        responses(RAMP, events(kinds, times))


def test_a_recording_that_begins_in_mid_trial_can_say_so():
    found = responses(RAMP, events("water cue water", [12, 20, 22]), trial_start="cue")
    assert_allclose(found[["cue_time", "water_time"]], [[np.nan, 12], [20, 22]])


@pytest.mark.parametrize(
    ("scale", "times", "cause"),
    [
        (1, [*CUES, 599.5], "1 of 57 windows around 'event' end after the recording does"),
        (1, [0.5, *CUES], "start before the recording does"),
        (1, CUES + 5000, "every event is outside the recording"),
        (1, CUES * 1000, "events are probably in milliseconds"),
        (1, CUES / 60, "events are probably in minutes"),
        (1000, CUES, "probably milliseconds"),
        (1 / 60, CUES, "recording is probably in minutes"),
        (1 / 60, CUES / 60, "not minutes|another unit"),
    ],
)
def test_events_outside_the_recording_and_other_units_are_named(scale, times, cause):
    with pytest.raises(ValueError, match=cause):
        responses(RAMP * [scale, 1], times)


def test_spikes_in_milliseconds_are_named():
    with pytest.raises(ValueError, match="milliseconds"):
        responses(pd.DataFrame({"time": 1000 * TIME}), CUES)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.concat([RAMP, RAMP], ignore_index=True), "fails to rise in row 30000"),
        (RAMP.assign(control=1.0), "control never changes"),
        (RAMP.assign(signal=np.sin(TIME), control=np.sin(TIME)), "copy of the signal"),
        (RAMP.assign(control=np.sin(TIME), control_time=TIME + 500), "same zero and unit"),
        (RAMP.head(5), "5 samples"),
    ],
)
def test_a_faulty_recording_is_named(table, cause):
    with pytest.raises(ValueError, match=cause):
        preprocess(table)


def test_events_of_several_sessions_are_refused():
    with pytest.raises(ValueError, match="2 sessions"):
        read_events(events("cue cue cue cue", [10, 20, 11, 21], session=[1, 1, 2, 2]))
