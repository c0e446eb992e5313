"""The log-likelihood is a sum of observation terms. This is how one is declared and compiled."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine import Parameter
from neurorl.engine._numba.bundle import Bundle, Schema, opener
from neurorl.engine._numba.compiler import Kernel
from neurorl.engine.agent import Agent
from neurorl.engine.catalogue import hook_of
from neurorl.engine.fingerprint import fingerprint_of

Data = Any  # `d`: a term's arrays, by name

_kernels: dict[Hashable, Kernel] = {}


class Term:
    """One summand of the log-likelihood: how a column follows from a rule's outputs.

    Subclass this and write a plain function, without `self`::

        loglik(d, outputs, values, gradient, information)

    It returns the term's log-likelihood, and adds its gradient and Fisher information to the two
    arrays, which start at 0. They are in natural units: the rule's free parameters come first, and
    then the term's own, whose numbers are in `values`. `outputs[k, step]` holds the rule's k-th
    output (prediction, rpe, then its extras), followed by its partial derivatives. `d` holds
    `arrays()`.

    A subclass in this package that has a `name` is found by that name in `behaviour=`.

    Parameters
    ----------
    column : str
        The column of the table that the term explains.

    Attributes
    ----------
    parameters : dict of Parameter
        The term's own. A fit reports each as `COLUMN_NAME`.

    Examples
    --------
    >>> class Pupil(nrl.Term):
    ...     "The rule's prediction, in noise of unit variance."
    ...
    ...     def loglik(d, outputs, values, gradient, information):
    ...         total = 0.0
    ...         for i in range(len(d.step)):
    ...             mean = outputs[0, d.step[i]]
    ...             residual = d.response[i] - mean[0]
    ...             total -= 0.5 * residual**2
    ...             for k in range(len(gradient)):
    ...                 gradient[k] += residual * mean[1 + k]
    ...                 for j in range(len(gradient)):
    ...                     information[k, j] += mean[1 + k] * mean[1 + j]
    ...         return total
    >>> trials = nrl.record(nrl.simulate("bandit", "sarsa", rng=0), rng=1)
    >>> fit = nrl.fit(trials, "sarsa", behaviour={"da_cue": (Pupil, "outcome")})
    """

    name: str = ""
    parameters: dict[str, Parameter] = {}
    reads_outputs: bool = True  # if no term does, the loop need not store them

    def __init__(self, column: str) -> None:
        self.column = column

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        """What `loglik` sees as `d`: by default each observation's `step` and `response`."""
        observed = subject.observations(self.column)
        return {"step": observed.step, "response": observed.response}

    def n_observations(self, subject: Subject) -> int:
        """How much of the subject's data enters this term."""
        return len(subject.observations(self.column).step)


class CompiledTerm:
    """A term bound to its kernel, which adds to the sums that all terms share.

    `index` says where the rule's free parameters, and then the term's own, stand in those sums.
    """

    def __init__(
        self, term: Term, agent: Agent, index: list[int], sums: dict[str, np.ndarray]
    ) -> None:
        self.term, self._agent = term, agent
        self._fields = {
            "index": np.array(index, np.int64),
            "values": np.zeros(len(term.parameters)),
            "gradient": np.zeros(len(index)),
            "information": np.zeros((len(index), len(index))),
            "sums": Bundle(**sums),
        }
        self._bundle: Bundle | None = None

    def load(self, subject: Subject) -> tuple[int, int]:
        """Load a subject, after the agent has. Gives the kernel's and the data's address."""
        arrays = self.term.arrays(subject, self._agent)
        arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
        outputs = self._agent.floats(self._agent.run["outputs"])
        if self._bundle is None:
            self._bundle = Bundle(d=Bundle(**arrays), outputs=outputs, **self._fields)
            self._kernel = _compile(self.term, self._bundle.schema)
        self._bundle["d"].replace(**arrays)
        self._bundle.replace(outputs=outputs)
        return self._kernel.address, self._bundle.address

    def snapshot(self) -> Bundle:
        """The data of the subject that was loaded last."""
        assert self._bundle is not None
        return self._bundle.snapshot()


def _compile(term: Term, schema: Schema) -> Kernel:
    loglik = hook_of(term, "loglik")
    if loglik is None:
        raise ValueError(f"{type(term).__name__} needs a function called loglik.")
    key = fingerprint_of(loglik).digest, schema
    if key not in _kernels:
        label = f"the likelihood of {term.name or type(term).__name__}"
        _kernels[key] = Kernel(_make_add(loglik, schema), label, allocates=True)
    return _kernels[key]


def _make_add(loglik: Callable[..., float], schema: Schema) -> Callable[[int, int, int], int]:
    open_bundle = opener(schema)

    def add(address: int, first: int, second: int) -> int:
        term = open_bundle(address)
        index, sums, n_own = term.index, term.sums, len(term.values)
        for k in range(n_own):
            term.values[k] = sums.values[index[len(index) - n_own + k]]
        for k in range(len(index)):
            term.gradient[k] = 0.0
            for j in range(len(index)):
                term.information[k, j] = 0.0
        sums.loglik[0] += loglik(term.d, term.outputs, term.values, term.gradient, term.information)
        for k in range(len(index)):
            sums.gradient[index[k]] += term.gradient[k]
            for j in range(len(index)):
                sums.information[index[k], index[j]] += term.information[k, j]
        return 0

    return add
