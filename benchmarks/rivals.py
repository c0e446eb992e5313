"""Each rival fitted to 20 synthetic subjects of its own, with 5 sessions of 200 trials each."""

import time

import neurorl as nrl

N_SUBJECTS = 20
TRUTHS = {
    "hybrid": {"alpha": 0.4, "beta": 5, "lam": 0.6, "w": 0.6},
    "hidden_state": {"beta": 5, "hazard": 0.05, "reliability": 0.75},
    "choice_kernel": {"alpha": 0.4, "beta": 4, "alpha_c": 0.2, "beta_c": 1.5},
    "pearce_hall": {"alpha": 0.6, "beta": 4, "eta": 0.3},
    "successor": {"alpha": 0.4, "beta": 5},
    "distributional": {"alpha": 0.3, "beta": 4, "optimism": 1},
}

print("| Learner | Task | True value → median estimate | CPU ms a subject |\n|---|---|---|---|")
for learner, truth in TRUTHS.items():
    task = "two_step" if learner in ("hybrid", "successor") else "bandit"
    trials = nrl.simulate(task, learner, truth, n_subjects=N_SUBJECTS, n_sessions=5, rng=0).trials
    nrl.fit(trials.head(50), learner, task=task)  # compile
    began = time.process_time()
    table = nrl.fit(trials, learner, task=task, n_jobs=1).table
    cost = 1000 * (time.process_time() - began) / N_SUBJECTS
    found = ", ".join(f"{name} {x:g} → {table[name].median():.2f}" for name, x in truth.items())
    print(f"| `{learner}` | `{task}` | {found} | {cost:.0f} |", flush=True)
