"""Each random stream is named after its purpose, so no order of work can change a result."""

from hashlib import blake2b
from typing import NamedTuple

from neurorl.experiments.config import ExperimentConfig


def derive(*names: int | str) -> int:
    return int.from_bytes(blake2b(repr(names).encode(), digest_size=8).digest())


class Seeds(NamedTuple):
    """Of one run."""

    agent: int
    environment: int

    @classmethod
    def of(cls, config: ExperimentConfig, *names: int | str) -> "Seeds":
        world = config.seed if config.environment_seed is None else config.environment_seed
        # 48 bits, which a spreadsheet shows without rounding
        return cls(derive(config.seed, "agent", *names) >> 16, derive(world, "task", *names) >> 16)

    def streams(self, *names: int | str) -> tuple[int, int, int]:
        """For the task, the choices and the rule."""
        agent, environment = self
        return derive(environment, *names), derive(agent, 0, *names), derive(agent, 1, *names)
