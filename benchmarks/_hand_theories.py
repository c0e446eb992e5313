"""ANCCR and microstimulus TD as a lab would write them in numba, for one session."""

import math

import numpy as np
from numba import njit

TICK = 0.2


@njit(fastmath=True)
def anccr(time, kind, reward, meaningful, timescale, alpha, k, w, alpha_reward, threshold):
    n, meaningful, dopamine = len(meaningful), meaningful.copy(), np.zeros(len(time))
    trace, recency, count, waiting, sampled, base = np.zeros((6, n))
    mean, net, weight, adjusted = np.zeros((4, n, n))
    q, b = math.exp(-TICK / timescale), k * alpha
    log_c = math.log1p(-b)
    for s in range(len(time)):
        j, decay = kind[s], 1.0
        if s:
            decay = math.exp((time[s - 1] - time[s]) / timescale)
            first = math.ceil(time[s - 1] / TICK)
            ticks = math.ceil(time[s] / TICK) - first
            m = max(ticks, 1)
            q_m, c_m = math.exp(-(m - 1) * TICK / timescale), math.exp(m * log_c)
            share = math.exp((time[s - 1] - first * TICK) / timescale) if ticks else 0.0
            total = b * (c_m - q_m * q) / (1 - b - q)
            for i in range(n):
                now = q * sampled[i] + share * waiting[i]
                waiting[i] = 0.0 if ticks else waiting[i] * decay
                base[i], sampled[i] = c_m * base[i] + total * now, q_m * now
        for i in range(n):
            trace[i] *= decay
            recency[i] *= decay
            adjusted[j, i] = 0.0
        count[j] += 1
        trace[j] += 1
        waiting[j] += 1
        recency[j] = 1.0
        for i in range(n):
            if meaningful[j]:
                mean[i, j] += alpha * (trace[i] - mean[i, j])
        for i in range(n):
            forward = w / base[i] if base[i] >= 0.001 * timescale else 0.0
            for x in range(n):
                if count[i] and count[x]:
                    net[i, x] = (mean[i, x] - base[i]) * (forward * base[x] + 1 - w)
                else:
                    weight[i, x] = 0.0
        weight[j, j] = reward[s]
        for row in range(n):
            for x in range(n):
                adjusted[row, x] = net[row, x] * weight[row, x]
            for i in range(n):
                if i != row and net[i, row] > threshold:
                    for x in range(n):
                        adjusted[row, x] -= adjusted[i, x] * recency[i]
        out = total = 0.0
        for i in range(n):
            out += adjusted[j, i] * meaningful[i]
            if i != j and net[i, j] > threshold:
                total += recency[i] / count[i]
        meaningful[j] |= out > threshold
        for i in range(n):
            if out >= 0:
                weight[i, j] += alpha_reward * (reward[s] - weight[i, j])
            elif i != j and net[i, j] > threshold:
                weight[i, j] *= 1 - alpha_reward * recency[i] / count[i] / total
        dopamine[s] = out
    return dopamine


def microstimuli(n_ages=2750):
    trace = 0.99 ** np.arange(n_ages)[:, None]
    return trace * np.exp(-((trace - np.arange(1, 21) / 20) ** 2) / 0.0128) / np.sqrt(2 * np.pi)


@njit(fastmath=True)
def microstimulus_td(time, kind, reward, n_kinds, table, alpha, gamma, lam):
    n_ages, n = table.shape
    w, e = np.zeros((2, n_kinds, n))
    age, errors, stored = np.full(n_kinds, n_ages), np.zeros(len(time)), 0.0
    tick = math.ceil(time[0] / TICK) - 1
    for s in range(len(time)):
        due = math.ceil(time[s] / TICK)
        while tick < due:
            tick += 1
            value = 0.0
            for j in range(n_kinds):
                before = age[j]
                age[j] = now = 0 if tick == due and j == kind[s] else before + 1
                for i in range(n):
                    e[j, i] *= gamma * lam
                if before < n_ages:
                    for i in range(n):
                        e[j, i] += table[before, i]
                if now < n_ages:
                    for i in range(n):
                        value += table[now, i] * w[j, i]
            error = reward[s] * (tick == due) + gamma * value - stored
            for j in range(n_kinds):
                for i in range(n):
                    w[j, i] += alpha * error * e[j, i]
            stored, errors[s] = value, error
    return errors
