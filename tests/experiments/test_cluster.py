"""A real Dask scheduler with two worker processes, all on loopback."""

import os
import signal
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from pandas.testing import assert_frame_equal

import neurorl as nrl
from neurorl._checks import parallel_map
from neurorl.cli.workers import workers
from neurorl.experiments import running
from neurorl.experiments.store import Store


@pytest.fixture(scope="module")
def client():
    without_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_port": 0, "scheduler_kwargs": without_dashboard}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, **options) as local,
        Client(local, set_as_default=False) as connected,
    ):
        yield connected


def n_executed(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def on_dask(client, call):
    before = n_executed(client)
    with parallel_config(backend="dask", client=client):
        found = call()
    assert n_executed(client) > before
    return found


def test_fits_cross_validation_and_recovery_are_the_same_everywhere(client):
    params = {"alpha": 0.3, "beta": 4}
    trials = nrl.simulate("bandit", "sarsa", params, n_subjects=4, n_sessions=2, rng=0).trials
    for call in (
        lambda **where: nrl.fit(trials, "sarsa", rng=0, **where).table,
        lambda **where: nrl.cross_validate(trials, ["sarsa"], rng=0, **where),
        lambda **where: (
            nrl.recover("bandit", "sarsa", n_subjects=3, n_datasets=2, **where).parameters
        ),
        lambda **where: nrl.sample(trials, "sarsa", draws=300, **where).summary,
    ):
        expected = call(n_jobs=1)
        assert_frame_equal(call(n_jobs=2), expected, check_exact=True)
        assert_frame_equal(on_dask(client, call), expected, check_exact=True)


def test_an_outside_algorithm_runs_and_fails_on_a_cluster_as_it_does_here(client, small):
    def train(env, steps, seed):
        if seed % 2:
            raise ValueError("odd")
        return lambda observation: env.action_space.sample()

    small |= {"runs": 4, "learners": {"mine": {"learner": train}}}
    runs = on_dask(client, lambda: nrl.run_experiment(small).runs)
    assert set(runs["failed"]) == {False, True}
    assert_frame_equal(runs, nrl.run_experiment(small).runs, check_exact=True)


def test_the_command_takes_a_scheduler(client, command, tmp_path):
    example, before = Path(__file__).parents[2] / "tasks" / "mdp.toml", n_executed(client)
    address = client.scheduler.address
    assert command("simulate", example, "--out", tmp_path, "--scheduler", address)[0] == 0
    assert n_executed(client) > before
    found = pd.read_csv(tmp_path / "scores.csv")
    assert_frame_equal(found, nrl.run_experiment(example).scores, rtol=1e-14)


def test_a_users_rule_gives_the_same_runs_though_a_worker_is_lost(client, small, rule, monkeypatch):
    small["learners"] = {"mine": {"learner": rule, "alpha": {"low": 0.1, "high": 0.9}}}
    small["tasks"]["lake"] = {"task": "gym", "env": "FrozenLake-v1", "stepped": True, "steps": 40}
    small |= {"runs": 40, "points": 1, "tuning": {"method": "random", "trials": 2, "runs": 1}}
    monkeypatch.setattr(running, "_MOST_RUNS_IN_A_BATCH", 2)
    expected = nrl.run_experiment(small, n_jobs=1).runs
    with parallel_config(backend="threading"):  # a stepped task would start processes
        assert_frame_equal(nrl.run_experiment(small, n_jobs=2).runs, expected, check_exact=True)

    victim, saved = next(iter(client.run(os.getpid).values())), []

    def kill_a_worker_midway(store, key, outcome):
        saved.append(key)
        if len(saved) == 12:  # of 49
            os.kill(victim, signal.SIGKILL)

    monkeypatch.setattr(Store, "save", kill_a_worker_midway)
    with parallel_config(backend="dask", client=client):
        assert_frame_equal(nrl.run_experiment(small).runs, expected, check_exact=True)
    assert len(saved) == 49 and victim not in client.run(os.getpid).values()


def test_all_work_is_queued_for_workers_that_join_late():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options |= {"processes": False, "protocol": "tcp://", "threads_per_worker": 1}

    def work(batch):
        time.sleep(0.1)
        return [get_worker().name]

    with LocalCluster(n_workers=1, **options) as local, workers(-1, local.scheduler_address) as n:
        threading.Timer(0.3, local.scale, [5]).start()
        names = parallel_map(work, range(100), n, "Late", 1)
    assert len(set(names)) == 5 and max(map(names.count, names)) < 45
