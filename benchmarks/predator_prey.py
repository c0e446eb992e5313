"""Predator-prey steps a second on one core, beside a loop written by hand for this one job."""

import time
from functools import partial

import numpy as np
from numba import njit

import neurorl as nrl

N_TRIALS, N_STEPS, REPEATS = 20_000, 50, 7
EAST, NORTH = np.array([0, 1, 1, 1, 0, -1, -1, -1]), np.array([1, 1, 0, -1, -1, -1, 0, 1])


@njit(inline="always")
def _choose(rng, q, rows):
    if rng.random() < 0.1:
        return int(rng.random() * 8)
    best, top, n_tied = 0, -np.inf, 0
    for action in range(8):
        total = q[rows[0], action] + q[rows[1], action] + q[rows[2], action] + q[rows[3], action]
        if total > top:
            best, top, n_tied = action, total, 1
        elif total == top:
            n_tied += 1
            best = action if rng.random() * n_tied < 1 else best
    return best


@njit(inline="always")
def _elsewhere(rng, x, y):
    cell = int(rng.random() * 24)
    cell += cell >= y * 5 + x
    return cell % 5, cell // 5


@njit(error_model="numpy")
def by_hand(rng, n_trials):
    """GM-Sarsa with inverse-variance credit at the defaults, with every size fixed."""
    q, reward, variance = np.zeros((1620, 8)), np.zeros(1620), np.ones(1620)
    baseline, n_steps, returns = np.zeros(20), np.zeros(20), np.zeros(n_trials)
    deck = np.arange(20)
    xs, ys, rows, earners, ahead = np.zeros((5, 4), np.int64)
    for trial in range(n_trials):
        x, y = int(rng.random() * 5), int(rng.random() * 5)
        for k in range(4):
            other = k + int(rng.random() * (20 - k))
            deck[k], deck[other] = deck[other], deck[k]
            xs[k], ys[k] = _elsewhere(rng, x, y)
            rows[k] = deck[k] * 81 + 40 + (ys[k] - y) * 9 + xs[k] - x
        action = _choose(rng, q, rows)
        for _ in range(N_STEPS):
            move = int(rng.random() * 8) if rng.random() < 0.1 else action
            x, y = min(max(x + EAST[move], 0), 4), min(max(y + NORTH[move], 0), 4)
            total, expected, doubt = 0.0, 0.0, 1e-4
            for k in range(4):
                if deck[k] >= 15 and rng.random() < 0.5:
                    xs[k], ys[k] = xs[k] + np.sign(x - xs[k]), ys[k] + np.sign(y - ys[k])
                met = xs[k] == x and ys[k] == y
                total += 0.5 * (not met) if deck[k] >= 15 else 1.0 * met
                earners[k] = deck[k] * 81 + 40 + (ys[k] - y) * 9 + xs[k] - x
                expected, doubt = expected + reward[earners[k]], doubt + variance[earners[k]]
                if met:
                    xs[k], ys[k] = _elsewhere(rng, x, y)
                ahead[k] = deck[k] * 81 + 40 + (ys[k] - y) * 9 + xs[k] - x
            next_action = _choose(rng, q, ahead)
            for k in range(4):
                row, module = earners[k], deck[k]
                gain = variance[row] / doubt
                reward[row] += gain * (total - expected)
                variance[row] = (1 - gain) * variance[row] + 0.001
                n_steps[module] += 1
                rate = max(0.01, 1 / n_steps[module])
                baseline[module] += rate * (reward[row] - baseline[module])
                target = reward[row] - baseline[module] + 0.9 * q[ahead[k], next_action]
                q[rows[k], action] += 0.1 * (target - q[rows[k], action])
                rows[k] = ahead[k]
            action = next_action
            returns[trial] += total
    return returns


def ours(learner="modular", n_trials=N_TRIALS, keep_steps=False, **options):
    task = nrl.task("predator_prey", **options)
    sim = nrl.simulate(task, learner, n_trials=n_trials, keep_steps=keep_steps, rng=0)
    return (sim.steps if keep_steps else sim.returns)["reward"].to_numpy().reshape(n_trials, -1)


def main():
    credit = partial(nrl.learner, "modular")
    jobs = {
        "by hand, in numba": lambda: by_hand(np.random.default_rng(0), N_TRIALS),
        "`modular`, 4 of 20 modules active": ours,
        "4 of 200": partial(ours, n_foods=150, n_predators=50),
        "8 of 20": partial(ours, n_active=8),
        "16 of 20": partial(ours, n_active=16),
        "4 of 20, with the table of steps": partial(ours, keep_steps=True),
        '`credit="chang"`': partial(ours, credit(credit="chang"), 1000),
        '`credit="kalman"`': partial(ours, credit(credit="kalman"), 40),
        "`flat_q`": partial(ours, "flat_q", 4000),
    }
    seconds, returns = {name: [] for name in jobs}, {}
    for _ in range(REPEATS):  # interleaved, so that all meet the same noise
        for name, job in jobs.items():
            began = time.process_time()
            returns[name] = job()
            seconds[name].append(time.process_time() - began)
    speeds = {name: len(returns[name]) * N_STEPS / min(seconds[name]) for name in jobs}
    print("| Job | Million steps a second | Against by hand | Late reward a step |")
    print("|---|---|---|---|")
    for name, speed in speeds.items():
        late = returns[name][-len(returns[name]) // 4 :]
        ratio, reward = speed / next(iter(speeds.values())), late.sum() / len(late) / N_STEPS
        print(f"| {name} | {speed / 1e6:.3g} | {ratio:.2g} | {reward:.3f} |")


if __name__ == "__main__":
    main()
