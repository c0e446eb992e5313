"""Read an experiment, and refuse every mistake in it before any work is done."""

import runpy
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurorl import evaluation
from neurorl._checks import counted, import_extra, listing, require_known
from neurorl.engine.memory import Layout
from neurorl.experiments.algorithm import Algorithm, Rule, grid, read_rule
from neurorl.experiments.benchmark_task import BenchmarkTask, read_benchmark_task
from neurorl.experiments.config import ExperimentConfig
from neurorl.experiments.config_errors import ConfigError, at, validated
from neurorl.experiments.outside import Outside, check_outside, is_outside, read_outside
from neurorl.experiments.seeds import derive
from neurorl.tasks.gym import Unplayable

Source = str | Path | Mapping[str, Any]
Defaults = Mapping[str, Mapping[str, Any]]  # for each built-in task or learner, by name
_ONLY_AT_THE_TOP = {"runs", "score", "points", "title", "environment_seed", "time_limit"}
MAX_CURVE_POINTS, MAX_TOTAL = 100_000_000, 10**13


@dataclass(frozen=True)
class Experiment:
    config: ExperimentConfig
    algorithms: list[Algorithm]
    benchmarks: list[BenchmarkTask]

    @property
    def cells(self) -> list[tuple[Algorithm, BenchmarkTask]]:
        return [
            (algorithm.on(benchmark.task), benchmark)
            for benchmark in self.benchmarks
            for algorithm in self.algorithms
        ]

    @property
    def has_outside(self) -> bool:
        return any(isinstance(algorithm, Outside) for algorithm in self.algorithms)

    def in_words(self) -> list[str]:
        """What is about to be run."""
        config = self.config
        budget = f"{config.steps or config.episodes:,} {config.unit}"
        return [
            f"Read {counted(len(config.learners), 'learner')}: {listing(config.learners, 12)}.",
            f"Read {counted(len(config.tasks), 'task')}: {listing(config.tasks, 12)}.",
            f"By default a run has {budget}. It is scored on its {config.score}.",
        ]


def read_experiment(source: Source, defaults: Defaults | None = None) -> Experiment:
    """From a TOML file, or a dict of the same shape. `defaults` fill in keys that it lacks."""
    name, text, folder = "", "", Path()
    if not isinstance(source, Mapping):
        name, folder = str(source), Path(source).parent
        try:
            text = Path(source).read_text(encoding="utf-8-sig")
            source = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"{name} is not valid TOML in UTF-8: {error}") from None
    try:
        return _assemble(dict(source), folder, defaults or {})
    except ConfigError as error:
        raise error.located(name, text) from None


def _assemble(given: dict[str, Any], folder: Path, defaults: Defaults) -> Experiment:
    for kind in ("tasks", "learners"):
        if isinstance(names := given.get(kind), list) and all(isinstance(x, str) for x in names):
            given[kind] = {name: {} for name in names}
    config = validated(ExperimentConfig, given)
    for kind, tables in ("tasks", config.tasks), ("learners", config.learners):
        for name, table in tables.items():
            if isinstance(source := table.get(kind.removesuffix("s"), name), str):
                tables[name] = {**defaults.get(source, {}), **table}
            if not name.strip():
                raise ConfigError("A name cannot be empty.", kind, name)
            if misplaced := table.keys() & _ONLY_AT_THE_TOP:
                message = "This belongs at the top, before any [table]."
                raise ConfigError(message, kind, name, min(misplaced))
    if (config.steps is None) == (config.episodes is None):
        raise ConfigError("Give each run a budget: either steps or episodes, at the top.", "steps")
    benchmarks, algorithms = [], []
    for name, table in config.tasks.items():
        with at("tasks", name):
            benchmarks.append(
                read_benchmark_task(name, *_split(table, "task", name, folder), config, folder)
            )
    for name, table in config.learners.items():
        with at("learners", name):
            algorithms.append(_read_algorithm(name, *_split(table, "learner", name, folder)))
    experiment = Experiment(config, algorithms, benchmarks)
    check_together(experiment)
    return experiment


def _read_algorithm(name: str, source: Any, table: dict[str, Any]) -> Algorithm:
    read = read_outside if is_outside(source) else read_rule
    changes = table.pop("continuous", None)
    algorithm = read(name, source, table)
    if changes is not None:
        with at("continuous"):
            if not isinstance(changes, Mapping):
                raise ValueError(f"Must be a table of the keys that differ; got {changes!r}.")
            algorithm.continuous = read(name, source, {**table, **changes})
    return algorithm


def _split(table: dict[str, Any], kind: str, name: str, folder: Path) -> tuple[Any, dict[str, Any]]:
    """What a table describes, which by default is its own name, and the rest of its keys."""
    rest = dict(table)
    source = rest.pop(kind, name)
    if isinstance(source, str) and ".py:" in source:
        with at(kind):
            file, _, attribute = source.rpartition(":")
            source = _load(folder / file, attribute)
    return source, rest


def _load(path: Path, attribute: str) -> Any:
    """From a user's file. Kept out of `sys.modules`, it travels to workers whole."""
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    names = runpy.run_path(str(path.absolute()), run_name=f"_neurorl_user_{path.stem}")
    public = [name for name in names if not name.startswith("__")]
    return names[require_known("name", attribute, public)]


def check_together(experiment: Experiment) -> None:
    config, algorithms, benchmarks = experiment.config, experiment.algorithms, experiment.benchmarks
    if config.timeout and not experiment.has_outside:
        raise ConfigError("This limits only outside algorithms, and there is none.", "timeout")
    if config.score == "evaluation" and config.evaluation.episodes == 0:
        message = 'The score needs at least one episode; or set score = "training".'
        raise ConfigError(message, "evaluation", "episodes")
    if (kept := config.runs * config.points * len(algorithms) * len(benchmarks)) > MAX_CURVE_POINTS:
        raise ConfigError(
            f"The curves would have {kept:,} points; the limit is {MAX_CURVE_POINTS:,}. Use fewer "
            "runs or points.",
            "runs",
        )
    if config.score == "training" and config.evaluation.measure == "rpe":
        raise ConfigError('This needs score = "evaluation".', "evaluation", "measure")
    _check_ranges(config, [algorithm for algorithm, _ in experiment.cells])
    _check_total(experiment)
    for benchmark in benchmarks:
        with at("tasks", benchmark.name, config.unit):
            _check_budget(config, benchmark)
        for algorithm in algorithms:
            with at("learners", algorithm.name):
                _check_fit(config, algorithm.on(benchmark.task), benchmark)
    if config.adastop:
        if config.runs % config.adastop.batch:
            message = f"This must divide runs ({config.runs}), the most that AdaStop may use."
            raise ConfigError(message, "adastop", "batch")
        with at("adastop"):
            new_test(config, algorithms, benchmarks[0])


def _check_total(experiment: Experiment) -> None:
    config, total = experiment.config, 0
    tuning, sweep = config.tuning, config.sensitivity
    for algorithm, benchmark in experiment.cells:
        n_runs, spans = config.runs, algorithm.ranges.values()
        if spans and tuning and tuning.searches:
            n_runs += tuning.trials * tuning.runs
        if spans and sweep:
            n_levels = sum(len(span.levels(sweep.levels)) for span in spans)
            n_runs += sweep.runs * (n_levels if sweep.method == "sweep" else sweep.samples)
        total += n_runs * benchmark.budget
    if total > MAX_TOTAL:
        raise ConfigError(
            f"All the runs together have {total:,} {config.unit}; the limit is {MAX_TOTAL:,}, "
            "which is days of one core's work. Use fewer runs, or a smaller budget.",
            config.unit,
        )


def _check_ranges(config: ExperimentConfig, algorithms: list[Algorithm]) -> None:
    ranged, tuning = [algorithm for algorithm in algorithms if algorithm.ranges], config.tuning
    for table in ("tuning", "sensitivity"):
        if getattr(config, table) and not ranged:
            example = "alpha = { low = 0.01, high = 1 }"
            raise ConfigError(f"No learner has a range, such as {example}.", table)
    if ranged and not tuning and not config.sensitivity:
        raise ConfigError(
            'A range needs a [tuning] table, whose method is "grid", "random", "bayesian", '
            '"population" or "draw".',
            *("learners", ranged[0].name, next(iter(ranged[0].ranges))),
        )
    if sweep := config.sensitivity:
        unused = "samples" if sweep.method == "sweep" else "levels"
        if unused in sweep.model_fields_set:
            message = f"This has no effect on the method {sweep.method!r}."
            raise ConfigError(message, "sensitivity", unused)
    if tuning is None:
        return
    used: set[str] = {"trials", "runs"} if tuning.searches else {tuning.method}
    if tuning.method in ("random", "bayesian"):  # a grid must know its size beforehand
        used.add("seconds")
    if extra := tuning.model_fields_set - used - {"method"}:
        message = f"This has no effect on the method {tuning.method!r}."
        raise ConfigError(message, "tuning", min(extra))
    if tuning.searches:
        import_extra("optuna", "tune")
    for algorithm in ranged:
        if tuning.method == "grid":
            with at("tuning", "trials"):
                grid(algorithm, tuning.trials - 1)
        if tuning.method == "population" and algorithm.ranged_settings:
            message = "A population cannot adapt this, since it is fixed when a run starts."
            raise ConfigError(message, "learners", algorithm.name, algorithm.ranged_settings[0])


def _check_budget(config: ExperimentConfig, benchmark: BenchmarkTask) -> None:
    members = config.tuning.population if config.tuning and config.method == "population" else 1
    by_returns = config.unit == "steps" and (config.score == "training" or members > 1)
    least = members * max(config.points, benchmark.task.max_steps if by_returns else 1)
    if benchmark.budget < least:
        whose = f"each of {members} members" if members > 1 else "a run"
        raise ValueError(
            f"{config.unit} must be at least {least:,}, so that {whose} has one for each of "
            f"{config.points} points{' and can finish an episode' * by_returns}; "
            f"got {benchmark.budget:,}."
        )


def _check_fit(config: ExperimentConfig, algorithm: Algorithm, benchmark: BenchmarkTask) -> None:
    """Whether the learner suits the task, with its arrays at their largest."""
    if isinstance(algorithm, Outside):
        return check_outside(config, algorithm, benchmark)
    if isinstance(benchmark.task, Unplayable):
        raise ValueError(f"{algorithm.name} cannot run on {benchmark.name}: {benchmark.task.why}")
    assert isinstance(algorithm, Rule)
    model = algorithm.model(benchmark.task, algorithm.at(dict.fromkeys(algorithm.ranges, 1.0)))
    if not model.learner.has_policy and config.evaluation.measure == "return":
        raise ValueError(
            f"{algorithm.name} has no policy, so its returns would be those of chance. To score "
            'its predictions, set measure = "rpe" under [evaluation].'
        )
    Layout(model.learner, model.task, dict.fromkeys(model.parameters, 0), np.dtype(float))


def new_test(
    config: ExperimentConfig, algorithms: list[Algorithm], benchmark: BenchmarkTask
) -> evaluation.AdaStop:
    """One task's test. The tasks share `alpha`, so that it bounds the chance of any false claim."""
    assert config.adastop is not None
    return evaluation.AdaStop(
        [algorithm.name for algorithm in algorithms],
        n=config.adastop.batch,
        interims=config.runs // config.adastop.batch,
        alpha=config.adastop.alpha / len(config.tasks),
        rng=derive(config.seed, "adastop", benchmark.name),
    )
