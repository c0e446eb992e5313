"""Two assumptions of a fit to signals, checked at its optimum: white noise, and one rate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.fitting.likelihood import Likelihood
from neurorl.fitting.optimiser import Estimate
from neurorl.observations.signal import Signal

_ALONE, _TOGETHER = 3.3, 2.6  # z-scores: of one subject, and of all subjects combined
_LEAST_MEAN = 0.5  # of the subjects' z-scores, below which the estimates hardly move


class SignalChecks(NamedTuple):
    inflation: np.ndarray  # of each standard error, by slow noise
    rate_gaps: dict[str, float]  # by signal: a z-score, above 0 if it wants a faster rate


def check_signals(
    likelihood: Likelihood, subject: Subject, estimate: Estimate
) -> SignalChecks | None:
    """After a replay at the estimate.

    The errors are the sandwich estimator's, where those are larger. A gap is Rao's score test for
    a rate of the signal's own.
    """
    spec, free = likelihood.spec, likelihood.spec.model.free
    signals = [term for term in spec.terms if isinstance(term, Signal)]
    if not (signals and free and spec.model.learner.smooth):
        return None
    n, jacobian = len(free), estimate.jacobian[: len(free)]
    covariance = np.linalg.pinv(np.nan_to_num(estimate.information), 1e-12, hermitian=True)
    excess, gaps = np.zeros(covariance.shape), {}
    for signal in signals:
        gradient, information, variance = signal.influence(subject, likelihood.agent)
        information, variance = (x * np.outer(jacobian, jacobian) for x in (information, variance))
        excess[:n, :n] += variance - information
        if "alpha" in free and len(spec.terms) > 1:
            k = free.index("alpha")
            # The fit has already moved by `absorbed` toward what the signal wants.
            absorbed = covariance[:, :n] @ information[k]
            left = np.eye(n)[k] - absorbed[:n]
            others = (
                absorbed @ estimate.information @ absorbed
                - absorbed[:n] @ information @ absorbed[:n]
            )
            if 0 < estimate.position[k] < 1 and (spread := left @ variance @ left + others) > 1e-6:
                gaps[signal.column] = gradient[k] * jacobian[k] / np.sqrt(spread)
    added = np.diag(covariance @ excess @ covariance) / np.maximum(np.diag(covariance), 1e-300)
    return SignalChecks(np.sqrt(1 + np.maximum(np.nan_to_num(added), 0)), gaps)


def rate_notes(checks: Sequence[SignalChecks | None]) -> Iterator[tuple[int, str]]:
    """The subjects whose `alpha` is a compromise, each with a note."""
    gaps = [x.rate_gaps if x else {} for x in checks]
    for column in dict.fromkeys(column for own in gaps for column in own):
        z = {k: own[column] for k, own in enumerate(gaps) if column in own}
        mean = float(np.mean(list(z.values())))
        in_all = abs(mean) > max(_LEAST_MEAN, _TOGETHER / np.sqrt(len(z)))
        for subject, own in z.items():
            if in_all or abs(own) > _ALONE:
                word = "faster" if (mean if in_all else own) > 0 else "slower"
                yield subject, f"alpha is a compromise: {column} has a {word} rate of its own"
