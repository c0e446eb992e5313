"""Stable-Baselines3's algorithms, each as an outside algorithm's `train`.

Importing this module imports PyTorch.
"""

import copy
import inspect
import sys
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import gymnasium
import stable_baselines3
import torch
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from neurorl._checks import require_count
from neurorl.engine import Task
from neurorl.tasks.as_gymnasium import make_environment

_NOT_FOR_USERS = {"policy", "env", "seed", "_init_setup_model", "tensorboard_log"}
_ACTORS = {"A2C": 4}

# PyTorch imports much more of itself for its first optimiser. That must not be on a run's time.
torch.optim.Adam([torch.zeros(1)])


class DeepPolicy:
    """A trained model's most likely action. Nothing changes it, so it is its own copy."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __call__(self, observation: Any) -> Any:
        action = self.model.predict(observation, deterministic=True)[0]
        return action.item() if action.ndim == 0 else action

    def __deepcopy__(self, memo: Any) -> "DeepPolicy":
        return self


class Deep:
    """`train` for the algorithm of this name. Its keywords are the library's, and two more:

    n_actors: the environments that are stepped side by side, all on the one budget.
    net_arch: the sizes of the hidden layers.
    """

    # What a population's members cannot inherit across a change.
    structure = ("net_arch", "policy_kwargs", "n_actors", "buffer_size", "use_sde", "use_rms_prop")

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def __signature__(self) -> inspect.Signature:
        theirs = inspect.signature(getattr(stable_baselines3, self.name)).parameters
        defaults = {key: x.default for key, x in theirs.items() if key not in _NOT_FOR_USERS}
        defaults |= {"device": "cpu", "n_actors": _ACTORS.get(self.name, 1), "net_arch": None}
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        first = [inspect.Parameter(key, kind) for key in ("env", "steps", "seed")]
        rest = [inspect.Parameter(key, kind, default=x) for key, x in defaults.items()]
        return inspect.Signature([*first, *rest, inspect.Parameter("previous", kind, default=None)])

    def __call__(
        self, env: Any, steps: int, seed: int, previous: DeepPolicy | None = None, **values: Any
    ) -> DeepPolicy:
        n_actors = values.pop("n_actors", _ACTORS.get(self.name, 1))
        model = self._model([env, *(env.spawn() for _ in range(n_actors - 1))], seed, values)
        if previous:
            _carry_over(previous.model, model)
        if hasattr(model, "exploration_schedule"):  # it spans the run, and not each round
            schedule = model.exploration_schedule
            model.exploration_schedule = lambda _: schedule(1 - model.num_timesteps / env.budget)
        env.watch(DeepPolicy(model))
        model.learn(_whole_rollouts(model, steps), reset_num_timesteps=previous is None)
        return DeepPolicy(model)

    def _model(self, envs: list[Any], seed: int | None, values: Mapping[str, Any]) -> Any:
        options = {"device": "cpu", **values}
        if (layers := options.pop("net_arch", None)) is not None:
            options["policy_kwargs"] = {**options.get("policy_kwargs", {}), "net_arch": layers}
        is_dict = isinstance(envs[0].observation_space, gymnasium.spaces.Dict)
        actors = DummyVecEnv([lambda env=env: env for env in envs])  # type: ignore[misc]
        policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
        model = getattr(stable_baselines3, self.name)(policy, actors, seed=seed, **options)
        # The library's own logger would leave an empty folder behind for every run.
        model.set_logger(Logger(None, [HumanOutputFormat(sys.stdout)] if model.verbose else []))
        return model

    def check(self, task: Task, steps: int, values: dict[str, Any]) -> None:
        """Refuse, before any work, a task or values that the library would."""
        n_actors = require_count("n_actors", values.pop("n_actors", _ACTORS.get(self.name, 1)))
        with closing(make_environment(task, 0)) as env:
            try:
                model = self._model([env], None, values)
            except (AssertionError, NotImplementedError) as error:
                raise ValueError(f"{self.name} cannot run on {task.name}: {error}") from error
        _whole_rollouts(model, steps // n_actors)


def _whole_rollouts(model: Any, steps: int) -> int:
    """The library finishes each rollout that it starts, which would overspend."""
    each = model.train_freq.frequency if hasattr(model, "train_freq") else model.n_steps
    if hasattr(model, "train_freq") and model.train_freq.unit.value != "step":
        raise ValueError("train_freq must count steps, so that the budget can be kept.")
    if steps < each * model.n_envs:
        raise ValueError(
            f"A rollout takes {each:,} steps of each actor, but there are only "
            f"{steps // model.n_envs:,}. Lower n_steps or train_freq, or raise the budget."
        )
    return steps - steps % (each * model.n_envs)


def _carry_over(old: Any, new: Any) -> None:
    """The weights, the optimisers, the replay buffer and the counts."""
    new.set_parameters(copy.deepcopy(old.get_parameters()), device=new.device)
    for name in ("num_timesteps", "replay_buffer", "_n_calls", "exploration_rate"):
        if hasattr(old, name):
            setattr(new, name, copy.deepcopy(getattr(old, name)))
    if getattr(old, "log_ent_coef", None) is not None and new.log_ent_coef is not None:
        new.log_ent_coef.data.copy_(old.log_ent_coef.data)
