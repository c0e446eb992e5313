"""Do a joint fit's errors cover under slow noise, and is a signal's own rate named? Synthetic."""

import sys
from pathlib import Path

import numpy as np

import neurorl as nrl

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from studies import bandit, error, predictions, slow_noise

N_STUDIES, N_ANIMALS = 40, 10
# The signal's rate over the choices', and the lag-1 correlation of its noise.
CASES = [(1.0, 0.0), (1.0, 0.95), (0.5, 0.0), (0.5, 0.95)]

print("| Signal's rate | Noise's correlation | Studies with the note | ± 1.96 SE covers |")
print("|---|---|---|---|")
for ratio, rho in CASES:
    rng, covered, named = np.random.default_rng(0), [], 0
    for _ in range(N_STUDIES):
        table, rates = bandit(rng, n=N_ANIMALS, length=200)
        clean = error(table, predictions(table, ratio * rates, "choice"))
        table["da"] = clean + 0.5 * slow_noise(rng, len(table), rho)
        fit = nrl.fit(table, "q_learning", signals={"da": "outcome"}).table
        covers = abs(fit["alpha"] - rates[::1000]) < 1.96 * fit["alpha_se"]
        covered += list(covers[fit["alpha_se"].notna()])
        named += fit["note"].str.contains("rate of its own").any()
    print(f"| {ratio:g} x | {rho:g} | {named} of {N_STUDIES} | {sum(covered)} of {len(covered)} |")
