"""At first use, a second process compiles the loops that an analysis will come to last.

numba compiles one function at a time, so threads cannot share that work. The two processes meet
only in the cache on disk: what is not there yet, the analysis compiles for itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor

from neurorl.data.subjects import Subject
from neurorl.engine._numba.cache import take_misses
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.rivals.habits import WinStay
from neurorl.fitting.study import Study
from neurorl.observations.choices import CHOICES


@contextmanager
def compiling_ahead(study: Study) -> Iterator[None]:
    """Only if there is a core to spare, and if reading the study's trials had to be compiled."""
    if not take_misses() or effective_n_jobs(study.options.n_jobs) < 2 or study.traces:
        yield
        return
    last = list(study.models)[-1]
    specs = [study.spec(last, "rpe")] if study.signals else [study.spec(last)]
    if study.data.has_choices:
        rival = WinStay([CHOICES])
        rival.set_up(study)
        specs.append(rival.spec)
    models = list(study.models.values()) if study.signals else []
    executor = ProcessPoolExecutor(1)
    try:
        executor.submit(_compile, specs, models, replace(study.subjects[0], cache={}))
        yield
    finally:
        executor.shutdown(kill_workers=True)
        take_misses()


def _compile(specs: Sequence[FitSpec], models: Sequence[Model], subject: Subject) -> None:
    for spec in specs:
        Likelihood(spec).load(subject)
    for model in models:
        Agent(Model.of(model.learner, model.task, model.given, design=model.design))
