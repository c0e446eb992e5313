"""Reward centring, for rules with an entry of `m.baseline` and `m.n_steps` for each module."""

from neurorl.engine import Memory, Number, Parameter, Params
from neurorl.engine._numba.compiler import unchecked

# Where trials can end, centring would change which policy is best; so tasks turn it on.
CENTRING = Parameter(0.0, 1e-4, free=False, knee=0.003, limits=(0.0, 1.0))


@unchecked
def centred(p: Params, m: Memory, module: int, share: Number) -> Number:
    """The share less its running mean. A steady reward would otherwise make Q = 0 pessimistic."""
    if p.centring > 0:
        m.n_steps[module] += 1
        m.baseline[module] += max(p.centring, 1 / m.n_steps[module]) * (share - m.baseline[module])
    return share - m.baseline[module]
