"""How often two copies of one algorithm, each tuned, are called different at the 5% level."""

import neurorl as nrl

N_EXPERIMENTS = 200
COPY = {"learner": "q_learning", "alpha": {"low": 0.01, "high": 1, "scale": "log"}, "epsilon": 0.1}
PLAN = {
    **{"runs": 15, "steps": 500, "points": 1, "score": "training", "evaluation": {"episodes": 0}},
    "tasks": {"chain": {"slip": 0.2}},
    "learners": {"a": COPY, "b": COPY},
}

if __name__ == "__main__":
    print("| Search | Called different | Had each copy tuning seeds of its own |\n|---|---|---|")
    for k, method in enumerate(["grid", "random", "bayesian"]):
        tuning, called, apart, earlier = {"method": method, "trials": 6, "runs": 3}, 0, 0, None
        for seed in range(k * N_EXPERIMENTS, (k + 1) * N_EXPERIMENTS):
            result = nrl.run_experiment(PLAN | {"tuning": tuning, "seed": seed})
            called += result.comparison.pairs["better"].notna().item()
            a, b = result.scores["score"].to_numpy().reshape(2, -1)
            apart += earlier is not None and nrl.evaluation.two_sample(a, earlier).p < 0.05
            earlier = b
        shares = called / N_EXPERIMENTS, apart / (N_EXPERIMENTS - 1)
        print(f"| {method} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)
