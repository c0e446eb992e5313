"""Fits to a whole trace, on recordings made here by plain convolution."""

import numpy as np
import pandas as pd
import pytest
import schedules
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import neurorl as nrl
from neurorl.fitting.likelihood import Likelihood
from neurorl.fitting.study import FitOptions, Study
from neurorl.fitting.trace_scores import score_traces
from neurorl.observations.sensor import Kinetics

RATE = 20
TRACE = {"task": "events", "signals": {"dff": "trace"}}


def kernel(lag):
    return np.where(lag > 0, np.exp(-np.abs(lag) / 0.5) - np.exp(-np.abs(lag) / 0.08), 0) / 0.5925


def plain_td(events, learns, alpha=0.15, tau=4.0):
    """The error at each tick of 0.2 s, with a chain of 12 ticks after the cue."""
    ticks = np.ceil(events["time"] / 0.2 - 1e-6).astype(int)
    cues, rewards = (set(ticks[events["event"] == kind]) for kind in ("cue", "reward"))
    w, age, errors = np.zeros(13), 12, np.zeros(ticks.max() + 50)
    if not learns:  # a trained animal, whose expectation no longer moves
        w[:10], alpha = 0.7 * np.exp(-0.2 / tau * np.arange(9, -1, -1)), 0
    for tick in range(len(errors)):
        before, age = age, 0 if tick in cues else min(age + 1, 12)
        errors[tick] = (tick in rewards) + np.exp(-0.2 / tau) * w[age] - w[before]
        w[before] += alpha * errors[tick] * (before < 12)
    return errors


def recorded(seed, dips=1.0, learns=True):
    rng = np.random.default_rng(seed)
    onsets = 0.2 * np.cumsum(rng.integers(40, 80, 150))
    events = schedules.table_of(cue=onsets, reward=onsets[rng.random(150) < 0.7] + 2)
    errors = plain_td(events, learns)
    pulses = np.zeros(len(errors) * 4)
    pulses[::4] = np.where(errors < 0, dips, 1) * errors
    at_events = np.round(events["time"] * RATE).astype(int)
    pulses[at_events] += rng.normal(0.3, 0.2, len(events))  # each has an amplitude of its own
    signal = np.convolve(pulses, kernel(np.arange(8 * RATE) / RATE))[: len(pulses)]
    signal += lfilter([0.04], [1, -0.95], rng.normal(size=len(signal)))
    raw = pd.DataFrame({"time": np.arange(len(signal)) / RATE, "signal": signal})
    return nrl.recordings.with_trace(raw, events)


def test_the_sensor_is_a_plain_sum_of_kernels():
    rng = np.random.default_rng(0)
    grid, times, sizes = np.arange(200) / RATE, rng.uniform(-1, 11, 30), rng.normal(size=(30, 2))
    ours = Kinetics(0.08, 0.5, 0.03).respond(grid, times, sizes)
    assert_allclose(ours, kernel(grid[:, None] - times - 0.03) @ sizes, rtol=1e-3, atol=1e-9)


def test_a_fit_finds_the_rule_and_claims_no_standard_errors():
    table = pd.concat([recorded(seed).assign(subject=seed) for seed in range(8)])
    fit = nrl.fit(table, "td_csc", readout="rpe", **TRACE)
    assert_allclose(fit.table[["alpha", "tau"]].median(), [0.15, 4], rtol=0.25)
    assert fit.signals["reward_weight"].median() == pytest.approx(1, rel=0.15)
    assert fit.table["alpha_se"].isna().all() and "not independent" in fit.table["note"][0]


@pytest.mark.parametrize("readout", ["mixture", "bursts_and_dips"])
def test_the_gradient_is_that_of_finite_differences(readout):
    study = Study(recorded(1), "td_csc", FitOptions(**TRACE))
    likelihood, at = Likelihood(study.spec("td_csc", readout)), np.array([0.1, 3.0])
    gradient = likelihood.evaluate(study.subjects[0], at)[1]
    for k, nudge in enumerate(np.diag(1e-6 * at)):
        up, down = (likelihood.evaluate(study.subjects[0], at + x)[0] for x in (nudge, -nudge))
        assert gradient[k] == pytest.approx((up - down) / (2 * nudge[k]), rel=1e-3)


def test_shallow_dips_favour_two_gains_in_held_out_data():
    study = Study(recorded(2, dips=0.2), "td_csc", FitOptions(**TRACE))
    scores = score_traces(study, ["rpe", "bursts_and_dips"]).plain
    assert 0 < scores["score"][0] < scores["score"][1]


def test_uneven_samples_and_samples_at_events_are_refused():
    table = recorded(0)
    moved = table.assign(time=table["time"] + 0.04 * (table.index == 30))
    with pytest.raises(ValueError, match=r"evenly spaced.*row 30"):
        nrl.fit(moved, "td_csc", **TRACE)
    with pytest.raises(ValueError, match="has a value at an event"):
        nrl.fit(table.fillna({"dff": 0}), "td_csc", **TRACE)


def test_responses_to_events_are_free_of_their_neighbours():
    events = schedules.table_of(cue=10.0 * np.arange(1, 9), reward=10.0 * np.arange(1, 9) + 1.2)
    events.loc[15, "time"] = 80.4  # inside the last cue's window
    sizes, time = np.where(events["event"] == "cue", np.arange(16), 1.0), np.arange(9000) / 100
    signal = kernel(time[:, None] - events["time"].to_numpy()) @ sizes
    raw = pd.DataFrame({"time": time, "signal": 5 + signal})
    table = nrl.recordings.event_responses(raw, events, decay=0.5)
    unit = kernel(np.linspace(0, 1, 1001)).mean()
    assert_allclose(table["da_all"][:14] / unit, sizes[:14], atol=0.03)
    assert np.isnan(table["da_all"][14])


def test_a_fixed_expectation_is_not_learning():
    def verdict(learns):
        table = pd.concat([recorded(seed, learns=learns).assign(subject=seed) for seed in range(4)])
        return nrl.analyse(table, "td_csc", readout="rpe", **TRACE).conclusions["learns"][0]

    assert verdict(learns=True) == "yes" and verdict(learns=False) != "yes"
