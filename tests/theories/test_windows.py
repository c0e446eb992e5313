"""A response holds the errors of the ticks around its event, and TD is seen in the same way."""

import numpy as np
import pandas as pd
import pytest
import schedules
from numpy.testing import assert_allclose

import neurorl as nrl

TRUE = {"alpha": 0.1, "tau": 2.6}
RESPONSES = {"task": "events", "signals": {"da_all": "all"}, "readout": "rpe"}


def sensed(times, sizes):
    """By plain sums, through a sensor that rises in 0.08 s and decays in 0.5 s."""
    grid = np.arange(0, 10 * (max(times) // 10 + 3), 0.02)
    signal = np.zeros(len(grid))
    for time, size in zip(times, sizes, strict=True):
        first = np.searchsorted(grid, time)
        lag = grid[first : first + 300] - time
        signal[first : first + 300] += size * (np.exp(-lag / 0.5) - np.exp(-lag / 0.08))
    return pd.DataFrame({"time": grid, "signal": signal})


@pytest.fixture(scope="module")
def events():
    return schedules.qian("uncued", np.random.default_rng(0), n=75).drop(columns="context")


def extracted(events):
    steps = nrl.replay(events, "td_context", TRUE, task=nrl.task("events", every_tick=True))
    return nrl.recordings.event_responses(sensed(steps["time"], steps["rpe"]), events)


@pytest.mark.parametrize(
    "options", [{}, {"window": (0.1, 0.6), "baseline": (-2, -0.5)}, {"baseline": None}]
)
def test_the_nearby_errors_are_what_the_ticks_add_to_a_response(events, options):
    def measured(times, sizes):
        return nrl.recordings.event_responses(sensed(times, sizes), events, decay=0.5, **options)

    steps = nrl.replay(events, "td_context", TRUE, task=nrl.task("events", every_tick=True))
    ticks = steps[steps["event"].isna()]
    table = measured(events["time"], np.ones(len(events)))
    table = table.assign(sensor_rise=0.08, sensor_latency=0.0)
    expected = measured(ticks["time"], ticks["rpe"])["da_all"] / table["da_all"][0]
    ours = nrl.replay(table, "td_context", TRUE, task="events")
    assert expected.std() > 0.02
    assert_allclose(ours["nearby_rpe"][:-1], expected[:-1], atol=0.002)
    # Running on through a window changes no error.
    assert_allclose(ours["rpe"], steps.dropna(subset="event")["rpe"], atol=1e-12)


def test_responses_give_the_true_rate_and_discount():
    # Enough trials for the error to travel back to the cue, which is what shows the discount.
    table = extracted(
        schedules.qian("uncued", np.random.default_rng(0), n=500).drop(columns="context")
    )
    fit = nrl.fit(table, "td_context", **RESPONSES)
    assert_allclose(fit.table[list(TRUE)].iloc[0], list(TRUE.values()), rtol=0.03)


def test_damaged_columns_are_refused(events):
    table = extracted(events)
    with pytest.raises(ValueError, match="lacks tail_share"):
        nrl.fit(table.drop(columns="tail_share"), "td_context", **RESPONSES)
    with pytest.raises(ValueError, match="sensor_rise < sensor_decay"):
        nrl.fit(table.assign(sensor_rise=5.0), "td_context", **RESPONSES)


@pytest.mark.filterwarnings("error")
def test_dips_while_a_reward_is_awaited_bend_neither_the_sensor_nor_the_discount():
    events = schedules.starkweather(0.9, np.random.default_rng(0))[:500].drop(columns="delay")
    steps = nrl.replay(events, "td_csc", TRUE, task=nrl.task("events", every_tick=True))
    recording = sensed(steps["time"], steps["rpe"])
    responses = nrl.recordings.event_responses(recording, events)
    assert responses["sensor_decay"][0] == pytest.approx(0.5, rel=0.1)
    trace = nrl.recordings.with_trace(recording, events)
    fit = nrl.fit(trace, "td_csc", **RESPONSES | {"signals": {"dff": "trace"}})
    assert_allclose(fit.table[list(TRUE)].iloc[0], list(TRUE.values()), rtol=0.03)
