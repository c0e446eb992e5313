"""Morris's question: is the true learner ranked first? Synthetic animals on `cue_choice`."""

import numpy as np

import neurorl as nrl

MORRIS = {
    "sarsa": {"alpha": 0.05, "beta": 1.8},
    "q_learning": {"alpha": 0.05, "beta": 1.8},
    "actor_critic": {"alpha": 0.05, "beta": 1.8, "eta": 0.05, "decay": 0.025},
}
SIGNALS = {"da_cue": "cue", "da_outcome": "outcome"}
N_DATASETS = 20

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| True learner | First on the cue | Alone among the best |\n|---|---|---|")
    for learner, params in MORRIS.items():
        first = alone = 0
        for _ in range(N_DATASETS):
            sim = nrl.simulate("cue_choice", learner, params, n_subjects=15, n_sessions=5, rng=rng)
            result = nrl.analyse(nrl.record(sim, rng=rng), task="cue_choice", signals=SIGNALS)
            best = result.conclusions.set_index("target")["best"]["da_cue"]
            first, alone = first + (best[0] == learner), alone + (best == [learner])
        print(f"| {learner} | {first} of {N_DATASETS} | {alone} of {N_DATASETS} |", flush=True)
