"""The option `behaviour=`: from its names to terms, and from a table to their observations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from neurorl._checks import require_known
from neurorl.data.columns import require_column
from neurorl.data.dataset import Dataset
from neurorl.data.subjects import Observations, Subject, split_subjects
from neurorl.engine.catalogue import catalogue
from neurorl.observations.measure import Measure
from neurorl.observations.term import Term

Behaviour: TypeAlias = Mapping[str, Sequence[Any]]  # kind, event and perhaps a readout


def terms_of(given: Behaviour | None) -> dict[Term, str]:
    """Each term, with its event."""
    given, known, terms = given or {}, catalogue(__package__, Term), {}
    if not isinstance(given, Mapping) or any(
        isinstance(x, str) or len(x) not in (2, 3) for x in given.values()
    ):
        raise ValueError(
            "behaviour must give each column's kind and event, as in {'licks': ('counts', 'cue')}."
        )
    for column, (kind, event, *readout) in given.items():
        if not (isinstance(kind, type) and issubclass(kind, Term)):
            kind = known[require_known("kind of behaviour", kind, known)]
        terms[kind(column, *readout)] = event
    return terms


def observe(data: Dataset, subjects: Sequence[Subject], terms: Mapping[Term, str]) -> None:
    """Add each term's column to what the subjects have observed."""
    for term, event in terms.items():
        column, table = term.column, data.table
        if isinstance(term, Measure):
            values = require_column(table, column, "Name the behaviour's column as it is there.")
            table = table.assign(**{column: term.checked(values)})
        parts = split_subjects(replace(data, table=table), {column: event})
        for subject, part in zip(subjects, parts, strict=True):
            observed = part.observed[column]
            if isinstance(term, Measure):
                steps = term.driving_steps(subject.tape, observed.step, subject.offered)
                fields = observed._replace(step=steps)
                observed = Observations._make(np.compress(steps >= 0, x, axis=-1) for x in fields)
                subject.observed[term.recorded] = observed
                observed = observed._replace(response=term.stabilised(observed.response))
            subject.observed[column] = observed
        if not any(len(subject.observed[column].step) for subject in subjects):
            raise ValueError(
                f"No free choice follows the event {event!r}, so {column!r} cannot be its time. "
                "Name the event at which the options appear, such as 'cue'."
            )
