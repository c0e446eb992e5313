"""The keys of an experiment's file, with their defaults and limits."""

from typing import Annotated, Any, Literal

from pydantic import Field

from neurorl.experiments.ranges import ConfigTable

MAX_RUNS, MAX_BUDGET, MAX_TRIALS = 1_000_000, 10**11, 10_000
Runs = Annotated[int, Field(ge=1, le=MAX_RUNS)]
Budget = Annotated[int, Field(ge=1, le=MAX_BUDGET)]
Seed = Annotated[int, Field(ge=0)]


class Evaluation(ConfigTable):
    """Episodes on a frozen copy of the learner. They use none of its budget."""

    episodes: int = Field(default=10, ge=0, le=1_000_000)
    policy: Literal["greedy", "own"] = "greedy"
    measure: Literal["return", "rpe"] = "return"  # the second is minus the root mean square error


class Tuning(ConfigTable):
    """What is done with the learners' ranges."""

    method: Literal["grid", "random", "bayesian", "population", "draw"]
    trials: int = Field(20, ge=1, le=MAX_TRIALS)  # settings tried, for each learner on each task
    seconds: float | None = Field(None, gt=0)  # in place of trials: the time that they may take
    runs: Runs = 5  # for each of them
    population: int = Field(10, ge=2, le=1000)

    @property
    def most_trials(self) -> int:
        """With a budget in time, only a number that was given limits them."""
        return MAX_TRIALS if self.seconds and "trials" not in self.model_fields_set else self.trials

    @property
    def searches(self) -> bool:
        """Whether values are chosen beforehand, and not within each run."""
        return self.method in ("grid", "random", "bayesian")


class Sensitivity(ConfigTable):
    """One range is swept with the others held, or whole settings are sampled."""

    method: Literal["sweep", "sample"] = "sweep"
    samples: int = Field(100, ge=10, le=MAX_TRIALS)
    levels: int = Field(9, ge=3, le=1000)
    runs: int = Field(10, ge=2, le=MAX_RUNS)


class AdaStop(ConfigTable):
    batch: int = Field(5, ge=1, le=10_000)
    alpha: float = Field(0.05, gt=0, lt=1)


class ExperimentConfig(ConfigTable):
    title: str = ""
    seed: Seed = 0
    environment_seed: Seed | None = None
    runs: Runs = 30
    steps: Budget | None = None
    episodes: Budget | None = None
    score: Literal["evaluation", "training"] = "evaluation"
    points: int = Field(20, ge=1, le=1000)
    time_limit: Literal["truncated", "terminal"] = "truncated"  # how an episode that meets it ends
    diverged: Literal["capped", "earned"] = "capped"  # whether such a run can score above chance
    timeout: float | None = Field(None, gt=0)  # seconds, for one run of an outside algorithm
    evaluation: Evaluation = Evaluation()
    tuning: Tuning | None = None
    sensitivity: Sensitivity | None = None
    adastop: AdaStop | None = None
    tasks: dict[str, dict[str, Any]] = Field(min_length=1)
    learners: dict[str, dict[str, Any]] = Field(min_length=1)

    @property
    def unit(self) -> str:
        """Of the budget."""
        return "episodes" if self.steps is None else "steps"

    @property
    def method(self) -> str | None:
        return self.tuning.method if self.tuning else None
