"""How close the learners' greedy policies come to the oracle."""

import neurorl as nrl

VALUED = "sarsa expected_sarsa q_learning replay_q dyna_q receding_horizon expert_iteration"
ACTORS = {name: {"alpha": 0.5} for name in ("actor_critic", "a2c", "policy_gradient")}
GYM = [
    ("FrozenLake-v1", 0.01, 2_000_000),
    ("CliffWalking-v1", 0.5, 50_000),
    ("Taxi-v4", 0.5, 500_000),
]


def on_the_gridworld(epsilon):
    learners = {name: {"alpha": 0.2, "epsilon": epsilon} for name in VALUED.split()}
    learners |= {name: {"epsilon": epsilon} for name in ("sarsa_parl2", "q_parl2")}
    learners |= ACTORS | {"policy_gradient_parl2": {"eta": 0.03}}
    plan = {"runs": 100, "steps": 20_000, "points": 1, "tasks": ["gridworld"], "learners": learners}
    scores = nrl.run_experiment(plan).scores
    return (scores["score"] == -8).groupby(scores["algorithm"], sort=False).sum()


if __name__ == "__main__":
    print("| Of 100 runs, those that reach the oracle | ε = 0 | ε = 0.05 |\n|---|---|---|")
    for (name, greedy), other in zip(
        on_the_gridworld(0).items(), on_the_gridworld(0.05), strict=True
    ):
        print(f"| {name} | {greedy} | {other} |")
    print("\n| Environment | Steps | Q-learning, mean of 20 runs | Oracle |\n|---|---|---|---|")
    for env, alpha, steps in GYM:
        plan = {"runs": 20, "steps": steps, "points": 1, "evaluation": {"episodes": 2000}}
        learners = {"q_learning": {"alpha": alpha, "gamma": 0.99, "epsilon": 0.3}}
        result = nrl.run_experiment(plan | {"tasks": {"gym": {"env": env}}, "learners": learners})
        (row,) = result.overview().itertuples()
        print(f"| {env} | {steps:,} | {row.score:.3f} | {row.oracle:.3f} |")
