"""Q-learning steps a second through `run_experiment` on one core, beside a plain Gymnasium loop."""

import random

import gymnasium
import numpy as np
from _timing import cpu_seconds

import neurorl as nrl

PARAMS, REPEATS = {"alpha": 0.1, "gamma": 0.99, "epsilon": 0.1}, 3


def plain_loop(name, n_steps):
    """The loop of Gymnasium's tutorials."""
    env, rng = gymnasium.make(name), random.Random(0)
    q, (state, _) = np.zeros((env.observation_space.n, env.action_space.n)), env.reset(seed=0)
    for _ in range(n_steps):
        action = rng.randrange(q.shape[1]) if rng.random() < 0.1 else int(q[state].argmax())
        following, reward, terminated, truncated, _ = env.step(action)
        ahead = 0.0 if terminated else q[following].max()
        q[state, action] += 0.1 * (reward + 0.99 * ahead - q[state, action])
        state = env.reset()[0] if terminated or truncated else following


def ours(name, runs, steps, stepped=False, **options):
    tasks = {"gym": {"env": name, "stepped": stepped}}
    plan = {"runs": runs, "steps": steps, "tasks": tasks, "learners": {"q_learning": PARAMS}}
    nrl.run_experiment(plan | options, n_jobs=1)


def main():
    cases = [  # the label, and the arguments of `ours`
        ("4 runs of 10 M steps", (4, 10**7), {}),
        ("30 runs of 1 M", (30, 10**6), {}),
        ("1,000 runs of 10,000, scored on training", (1000, 10**4), {"score": "training"}),
        ("stepped from Python, 1 run of 100,000", (1, 10**5, True), {"score": "training"}),
    ]
    print("| Environment | Experiment | M training steps/s | x plain loop |\n|---|---|---|---|")
    for name in ("CliffWalking-v1", "FrozenLake-v1", "Taxi-v4"):
        plain = 30_000 / min(cpu_seconds(plain_loop, name, 30_000) for _ in range(REPEATS))
        print(f"| {name} | plain Gymnasium loop | {plain / 1e6:.2f} | 1 |")
        for label, size, options in cases if name.startswith("Cliff") else cases[:1]:
            best = min(cpu_seconds(ours, name, *size, **options) for _ in range(REPEATS))
            rate = size[0] * size[1] / best
            print(f"| {name} | {label} | {rate / 1e6:.2f} | {rate / plain:.1f} |", flush=True)


if __name__ == "__main__":
    main()
