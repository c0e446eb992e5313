"""Sarsa(λ) on mountain car through `run_experiment`, beside hand-written numba and Gymnasium."""

import itertools
import time
import tracemalloc

import gymnasium
import numpy as np
from _hand_fourier import sarsa

import neurorl as nrl

N_EPISODES, REPEATS = 3000, 5
PARAMS = {"alpha": 0.05, "gamma": 0.99, "lam": 0.9, "epsilon": 0.01}


def ours(order, seed, episodes=N_EPISODES, runs=1):
    plan = {"runs": runs, "seed": seed, "episodes": episodes, "score": "training"}
    plan |= {"evaluation": {"episodes": 0}, "tasks": {"mountain_car": {"force": 0.001}}}
    plan["learners"] = {"sarsa": {"order": order, **PARAMS}}
    return nrl.run_experiment(plan, n_jobs=1).runs["n_steps"].sum()


def five_runs(order, seed):
    return ours(order, seed, runs=5)


def by_hand(order, seed):
    return sarsa(order, N_EPISODES, seed).sum()


def with_gymnasium(order, seed, n_steps=10_000):
    env, rng = gymnasium.make("MountainCar-v0", max_episode_steps=5000), np.random.default_rng(seed)
    low, width = env.observation_space.low, env.observation_space.high - env.observation_space.low
    waves = np.pi * np.array(list(itertools.product(range(order + 1), repeat=2)))
    w, trace = np.zeros((2, 3, len(waves)))
    phi, action = np.cos(waves @ ((env.reset(seed=seed)[0] - low) / width)), 0
    for _ in range(n_steps):
        observation, reward, terminated, truncated, _ = env.step(action)
        trace[action] += phi
        error, done = reward - w[action] @ phi, terminated or truncated
        phi = np.cos(waves @ (((env.reset()[0] if done else observation) - low) / width))
        values = w @ phi
        action = int(rng.integers(3) if rng.random() < 0.01 else values.argmax())
        w += 0.05 / len(waves) * (error + 0.99 * values[action] * (not done)) * trace
        trace *= 0.99 * 0.9 * (not done)
    return n_steps


def rate(job, order, seed):
    began = time.process_time()
    return job(order, seed) / (time.process_time() - began)


def peak_megabytes(episodes):
    tracemalloc.start()
    ours(9, 0, episodes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    jobs = [by_hand, with_gymnasium, ours, five_runs]
    for job in jobs[:3]:
        job(1, 0)  # compile
    print("| Order | Runs of 3,000 episodes | M steps/s | x hand-written | x Gymnasium |")
    print("|---|---|---|---|---|")
    for order in (3, 5, 9):
        rates = np.max(
            [[rate(job, order, seed) for job in jobs] for seed in range(REPEATS)], axis=0
        )
        for runs, x in zip((1, 5), rates[2:], strict=True):
            ratios = f"{x / rates[0]:.2f} | {x / rates[1]:.0f}"
            print(f"| {order} | {runs} | {x / 1e6:.1f} | {ratios} |", flush=True)
    short, long = map(peak_megabytes, (1000, 30_000))
    print(
        f"\nAt order 9, peak memory is {short:.1f} MB for 1,000 episodes and {long:.1f} for 30,000."
    )


if __name__ == "__main__":
    main()
