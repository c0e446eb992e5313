"""The readouts, each a few weighted sums of a learner's outputs."""

from collections.abc import Sequence

import numpy as np

from neurorl._checks import require_known

# Rows of weights on (prediction, rpe). What the step turned out to be worth is their sum.
BASIC = {"rpe": [[0, 1]], "value": [[1, 1]], "mixture": [[1, 1], [1, 0]]}


def readout_matrix(readout: str, outputs: Sequence[str]) -> np.ndarray:
    """Regressors x outputs. Any one output, such as a rule's extra, is a readout too."""
    require_known("readout", readout, dict.fromkeys([*BASIC, *outputs]))
    if readout in BASIC:
        return np.pad(np.array(BASIC[readout], float), [(0, 0), (0, len(outputs) - 2)])
    return np.array([[float(name == readout) for name in outputs]])
