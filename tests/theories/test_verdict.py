"""The theories in the verdict, in `recover` and on the command line."""

import numpy as np
import pandas as pd
import pytest
import schedules

import neurorl as nrl

TIMED = {"task": "events", "signals": {"da": "all"}}


def mice(response, n_mice=6):
    """Five sessions of contingency degradation for each, with `response(table, rng)` in `da`."""
    tables = []
    for mouse in range(n_mice):
        rng = np.random.default_rng(mouse)
        table = schedules.qian("uncued", rng, n=1000).drop(columns="context")
        table = table.assign(subject=mouse, session=np.arange(len(table)) * 5 // len(table))
        tables.append(table.assign(da=response(table, rng)))
    return pd.concat(tables, ignore_index=True)


def test_the_verdict_names_the_true_theory():
    def response(table, rng):
        rpe = nrl.replay(table, "td_context", task="events")["rpe"].to_numpy()
        return rpe + 0.5 * (table["event"] == "b") + rng.normal(0, 0.03, len(table))

    row = nrl.analyse(
        mice(response), ["td_csc", "td_context"], readout="rpe", **TIMED
    ).conclusions.iloc[0]
    assert (row["learns"], row["best"]) == ("yes", ["td_context"])
    assert row["learns_n_alone"] == 6 and "rewards of 0" in row["rpe_reason"]


def test_a_response_to_kind_and_interval_alone_is_not_learning():
    def response(table, rng):
        since = table["time"] - table["time"].where(table["reward"] > 0).ffill().shift()
        mean = table["event"].map({"a": 0.8, "b": 0.3, "reward": 1.0})
        return (
            mean + 0.2 * table["reward"] * np.log(since.fillna(20)) + rng.normal(0, 0.3, len(table))
        )

    row = nrl.analyse(
        mice(response), ["td_csc", "td_context"], readout="rpe", **TIMED
    ).conclusions.iloc[0]
    assert row["learns"] != "yes" and row["rpe"] != "yes"


def test_a_fixed_response_to_each_kind_changes_no_estimate():
    rng = np.random.default_rng(0)
    table = schedules.qian("uncued", rng, n=300)
    rpe = nrl.replay(table, "td_context", task="events")["rpe"] + rng.normal(0, 0.05, len(table))
    sensory = table["event"].map({"a": 2.0, "b": -1.0, "reward": 0.5})
    plain, shifted = (
        nrl.fit(table.assign(da=x), "td_context", readout="rpe", **TIMED).table[["alpha", "tau"]]
        for x in (rpe, rpe + sensory)
    )
    np.testing.assert_allclose(shifted, plain, rtol=1e-3)


def test_a_rule_is_tried_with_its_own_readouts():
    sim = nrl.simulate(
        "bandit", "action_error", {"alpha_h": 0.05}, n_subjects=2, n_sessions=5, rng=0
    )
    trials, signals = nrl.record(sim, "action_error", rng=1), {"da_outcome": "outcome"}
    scores = nrl.cross_validate(trials, "action_error", signals=signals, habits=False)
    means = scores.query("target == 'da_outcome'").groupby("model")["score"].mean()
    assert means.idxmax() == "action_error:action_error"


def test_recover_says_which_schedule_separates_two_theories():
    options = {"snr": 20, "n_subjects": 6, "n_datasets": 1}
    learners = ["td_csc", "td_context"]
    planned = schedules.qian("uncued", np.random.default_rng(0), n=1000).drop(columns="context")
    good = nrl.recover("events", learners, trials=planned, **options)
    assert good.separation["alone"].tolist() == [1, 1]
    assert (
        good.parameters.query("parameter == 'alpha'")[["true", "estimate"]].corr().iloc[0, 1] > 0.9
    )
    poor = nrl.recover("events", learners, n_trials=60, **options | {"snr": 0.01})
    assert poor.separation["alone"].tolist() == [0, 0]
    with pytest.raises(ValueError, match="snr"):
        nrl.recover("events", learners)


def test_from_raw_photometry_to_the_verdict(command, tmp_path):
    sim = nrl.simulate(nrl.task("events", design="degradation"), "td_context", n_trials=300, rng=0)
    steps = nrl.replay(sim.trials, "td_context", task=nrl.task("events", every_tick=True))
    table = steps[["time", "event", "reward"]].assign(da_all=steps["rpe"])
    ((raw, events),) = nrl.recordings.synthetic_photometry(table, rate=25, rng=1)
    raw.to_csv(tmp_path / "raw.csv", index=False)
    events.drop(columns="reward").to_csv(tmp_path / "events.csv", index=False)
    arguments = tmp_path / "raw.csv", "--events", tmp_path / "events.csv", "--task", "events"
    code, out, _ = command("extract", *arguments, "--trace", "--out", tmp_path / "x")
    assert not code and f"{len(events)} events" in out and "da_all at reward" in out
    for file, signal in [("trials", "da_all=all"), ("trace", "dff=trace")]:
        options = "--task", "events", "--signal", signal, "--learner", "td_context", "--jobs", 1
        code, out, errors = command(
            "fit", tmp_path / f"x/{file}.csv", *options, "--out", tmp_path / file
        )
        assert not code, errors
        assert pd.read_csv(tmp_path / file / "conclusions.csv")["best"][0].startswith("td_context")
        rates = pd.read_csv(tmp_path / file / "parameters.csv").set_index("model")["alpha"]
        assert rates["td_context:rpe"] == pytest.approx(0.1, rel=0.3)


def test_each_unit_has_its_own_rate_on_timed_events():
    rng, rates, tables = np.random.default_rng(0), {"fast": 0.3, "slow": 0.05}, []
    for mouse in ("m1", "m2"):
        events = schedules.qian("uncued", rng, n=300).drop(columns="context")
        for unit, alpha in rates.items():
            rpe = nrl.replay(events, "td_csc", {"alpha": alpha}, task="events")["rpe"]
            own = events.assign(subject=mouse, fibre=unit, da=rpe + rng.normal(0, 0.02, len(rpe)))
            tables.append(own[5:] if unit == "fast" else own)  # it still learnt from those events
    table = pd.concat(tables)
    fitted = nrl.fit(table, "td_csc", unit="fibre", readout="rpe", **TIMED).table
    np.testing.assert_allclose(fitted["alpha"], fitted["fibre"].map(rates), rtol=0.1)
    found = nrl.analyse(table, "td_csc", unit="fibre", readout="rpe", **TIMED)
    assert found.conclusions["n_animals"][0] == 2
