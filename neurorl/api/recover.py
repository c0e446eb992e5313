from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl.api.arguments import named_learners
from neurorl.api.cross_validate import cross_validate
from neurorl.api.fit import fit
from neurorl.api.record import record
from neurorl.api.recovery import Recovery
from neurorl.api.simulate import simulate
from neurorl.api.study import LEARNERS
from neurorl.engine import Learner, Parameter, Task
from neurorl.engine.model import parameters_on
from neurorl.fitting.parallel import spread
from neurorl.schema.messages import as_names, require_count, require_known
from neurorl.schema.order import changes
from neurorl.tasks.dataset import make_dataset

MAX_DATASETS = 100_000
_TIED = 1e-6


@dataclass(frozen=True)
class _Study:
    task: Task
    learners: dict[str, Learner]
    ranges: dict[str, dict[str, Any]]
    counts: np.ndarray  # of trials: subjects x sessions
    free: list[str]
    snr: float | None
    readout: str

    def synthesise(self, name: str, rng: np.random.Generator) -> tuple[pd.DataFrame, ...]:
        (n_subjects, n_sessions), longest = self.counts.shape, self.counts.max()
        truth = {k: _draw(x, n_subjects, rng) for k, x in self.ranges[name].items()}
        sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_trials": longest}
        sim = simulate(self.task, self.learners[name], truth, **sizes, rng=rng)
        trials = sim.trials if self.snr is None else record(sim, self.readout, self.snr, rng=rng)
        limit = self.counts[trials["subject"] - 1, trials["session"] - 1]
        return sim.params, trials[trials["trial"] <= limit]

    def run(self, name: str, number: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        truth, trials = self.synthesise(name, np.random.default_rng(seed))
        signals = {f"da_{x}": x for x in self.task.events if f"da_{x}" in trials.columns}
        options: dict[str, Any] = {"task": self.task, "signals": signals, "readout": self.readout}
        own = [k for k in self.free if k in parameters_on(self.learners[name], self.task)]
        result = fit(trials, self.learners[name], free=own, **options, n_jobs=1)
        found = pd.concat(
            pd.DataFrame(
                {"learner": name, "dataset": number, "subject": truth["subject"], "parameter": k}
                | {"true": truth[k], "estimate": result.table[k], "se": result.table[f"{k}_se"]}
            )
            for k in result.free
        )
        if len(self.learners) == 1:
            return found, pd.Series({name: 1.0})
        scores = cross_validate(trials, self.learners, free=self.free, **options, n_jobs=1)
        totals = scores.groupby(["model", "target"])["score"].mean().groupby("model").sum()
        totals = totals[[x + f":{self.readout}" * bool(signals) for x in self.learners]]
        first = (totals > totals.max() - _TIED).set_axis(list(self.learners))
        return found, first / first.sum()


def _run_batch(study: _Study, jobs: Sequence[tuple[str, int, int]]) -> list[Any]:
    return [study.run(*job) for job in jobs]


def _draw(given: Any, n: int, rng: np.random.Generator) -> Any:
    if hasattr(given, "rvs"):
        return given.rvs(n, random_state=rng)
    return rng.uniform(given[0], given[1], n) if isinstance(given, tuple) else given


def _usual_range(parameter: Parameter) -> tuple[float, float]:
    low, high, default = parameter.low, parameter.high, parameter.default
    if low < 0:
        return max(low, -1), min(high, 1)
    if np.isinf(parameter.valid[1]) and not isinstance(default, str) and default > 0:
        return default / 2, default * 2
    return low + 0.1 * (high - low), low + 0.6 * (high - low)


def _own_counts(trials: pd.DataFrame, task: Task) -> np.ndarray:
    data = make_dataset(trials, task)
    rows = data.table[changes(data.session, data.table["trial"].array)].reset_index(drop=True)
    sizes = rows.groupby(["subject", "session"], sort=False, observed=True).size()
    by_subject = [x.to_numpy() for _, x in sizes.groupby("subject", sort=False, observed=True)]
    return pd.DataFrame(by_subject).fillna(0).to_numpy(int)


def recover(
    task: tasks.TaskLike = "bandit",
    learners: Any = LEARNERS,
    params: Mapping[str, Any] | None = None,
    *,
    trials: pd.DataFrame | None = None,
    n_subjects: int = 15,
    n_sessions: int = 1,
    n_trials: int = 200,
    n_datasets: int = 10,
    free: Sequence[str] = (),
    snr: float | None = None,
    readout: str = "rpe",
    n_jobs: int | None = None,
    rng: Any = 0,
) -> Recovery:
    """Simulate each learner in a design, and see whether fits find its parameters and its rule.

    params: by name, a number, a tuple (low, high) to draw from uniformly, or a scipy.stats
        distribution; or such a dictionary for each learner. A free parameter left out is drawn
        from a typical range.
    trials: your own table, whose subjects, sessions and completed trials replace the three counts.
    snr: with it, every event has a synthetic signal, and the learners are ranked on those.
    """
    world, rules, params = tasks.task(task), named_learners(learners), params or {}
    owned = {name: parameters_on(rule, world) for name, rule in rules.items()}
    for key in params:
        require_known(
            "parameter or learner", key, {*rules, *(k for x in owned.values() for k in x)}
        )
    ranges = {
        name: {k: _usual_range(p) for k, p in known.items() if p.free or k in as_names(free)}
        | {k: x for k, x in params.items() if k in known}
        | dict(params.get(name, {}))
        for name, known in owned.items()
    }
    if trials is None:
        shape = require_count("n_subjects", n_subjects), require_count("n_sessions", n_sessions)
        counts = np.full(shape, require_count("n_trials", n_trials))
    else:
        counts = _own_counts(trials, world)
    study = _Study(world, rules, ranges, counts, as_names(free), snr, readout)
    seeds = np.random.default_rng(rng).integers(
        2**63, size=require_count("n_datasets", n_datasets, most=MAX_DATASETS)
    )
    jobs = [(name, k + 1, seed) for name in rules for k, seed in enumerate(seeds)]
    results = spread(partial(_run_batch, study), jobs, n_jobs, "Recovering")
    true = pd.Index([job[0] for job in jobs], name="true")
    confusion = pd.DataFrame([x[1] for x in results], true).groupby("true", sort=False).mean()
    return Recovery(pd.concat([x[0] for x in results], ignore_index=True), confusion)
