"""The readouts, each a few weighted sums of a learner's outputs."""

from collections.abc import Sequence

import numpy as np

from neurorl._checks import require_known

# Rows of weights on (prediction, rpe). What the step turned out to be worth is their sum.
BASIC = {"rpe": [[0, 1]], "value": [[1, 1]], "mixture": [[1, 1], [1, 0]]}
NEARBY = "nearby_rpe"  # an extra: what errors at other moments add to the measured response


def readout_matrix(readout: str, outputs: Sequence[str], measured: bool = True) -> np.ndarray:
    """Regressors x outputs. Any one output, such as a rule's extra, is a readout too.

    An error that is `measured` through a sensor has what `NEARBY` adds to it.
    """
    require_known("readout", readout, dict.fromkeys([*BASIC, *outputs]))
    if readout in BASIC:
        matrix = np.array([row + [0] * (len(outputs) - 2) for row in BASIC[readout]], float)
        if measured and NEARBY in outputs and readout != "value":
            matrix[0, outputs.index(NEARBY)] = 1
        return matrix
    return np.array([[float(name == readout) for name in outputs]])


def reward_and_prediction(weights: np.ndarray, readout: np.ndarray) -> tuple[float, float]:
    """From the weights of a readout's regressors, those on the reward and on the prediction."""
    if not readout[:, :2].any():  # a rule's extra has a gain and nothing else
        return weights[0], np.nan
    on_prediction, on_rpe = weights[: len(readout)] @ readout[:, :2]  # rpe = value - prediction
    return on_rpe, on_prediction - on_rpe
