"""Behaviour beyond choices: a number on each trial, whose distribution follows one drive."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from neurorl._checks import rows_of
from neurorl.data.columns import numbers_of
from neurorl.data.subjects import Subject
from neurorl.engine.agent import Agent
from neurorl.engine.tape import Tape
from neurorl.observations.readouts import readout_matrix
from neurorl.observations.term import Data, Term


class Measure(Term):
    """A term that can also be simulated and compared.

    Its drive is a readout at the event: by default the value of what the event revealed.
    """

    def __init__(self, column: str, readout: str = "value") -> None:
        super().__init__(column)
        self.readout = readout
        # A subject's observations under the column's own name are `stabilised`.
        self.recorded = f"{column}, as recorded"

    def checked(self, values: pd.Series) -> np.ndarray:
        """The column as numbers, with NaN for those to leave out; or an error."""
        numbers = numbers_of(values)
        if (negative := numbers < 0).any():
            raise ValueError(
                f"Column {self.column!r} is negative in {rows_of(values, negative)}. If that marks "
                "a missing value, empty those cells."
            )
        return numbers

    def driving_steps(self, tape: Tape, steps: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """For the event's steps, those at which the drive is read; -1 where there is none."""
        return steps

    def mix(self, output_names: list[str]) -> np.ndarray:
        """The drive's weight on each of a rule's outputs."""
        matrix = readout_matrix(self.readout, output_names, measured=False)
        if len(matrix) > 1:
            raise ValueError(f"{self.column!r} can follow one readout only, not {self.readout!r}.")
        return matrix[0]

    def drive(self, outputs: Mapping[str, np.ndarray], steps: np.ndarray) -> np.ndarray:
        """From the outputs of a simulation or a replay."""
        names = [name for name in outputs if name != "log_p"]
        mix = self.mix(names)
        return np.sum([mix[k] * outputs[names[k]][steps] for k in np.flatnonzero(mix)], axis=0)

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        """`source` holds the outputs from which `drive_at` reads."""
        observed = subject.observations(self.recorded)
        source, mix = agent.floats(agent.run["outputs"]), self.mix(agent.output_names)
        return {"step": observed.step, "response": observed.response, "source": source, "mix": mix}

    def regressor(
        self, subject: Subject, agent: Agent, steps: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """The typical response at these steps of the agent's last run, stabilised."""
        arrays = self.arrays(subject, agent)
        used = np.flatnonzero(arrays["mix"])
        drive = arrays["mix"][used] @ arrays["source"][used[:, None], steps, 0]
        return self.stabilised(self.typical(drive, values))

    def draw(
        self, drive: np.ndarray, session: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A response for each drive, at these values of the term's own parameters."""
        raise NotImplementedError

    def stabilised(self, response: np.ndarray) -> np.ndarray:
        """On a scale where the noise is about even, for comparisons by least squares."""
        raise NotImplementedError

    def typical(self, drive: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The middle of the responses' distribution."""
        raise NotImplementedError


def drive_at(d: Data, i: int, slopes: np.ndarray, n_rule: int) -> float:
    """Observation i's drive. Its derivatives in the rule's parameters go in `slopes`."""
    drive = 0.0
    for k in range(n_rule):
        slopes[k] = 0.0
    for output in range(len(d.mix)):
        if d.mix[output]:
            drive += d.mix[output] * d.source[output, d.step[i], 0]
            for k in range(n_rule):
                slopes[k] += d.mix[output] * d.source[output, d.step[i], 1 + k]
    return drive


def add_slopes(
    gradient: np.ndarray, information: np.ndarray, slopes: np.ndarray, score: float, weight: float
) -> None:
    """For a quantity with these derivatives, and this score and information of its own."""
    for k in range(len(slopes)):
        gradient[k] += score * slopes[k]
        for j in range(len(slopes)):
            information[k, j] += weight * slopes[k] * slopes[j]
