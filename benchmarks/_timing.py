"""How long one call takes."""

import time
from functools import partial


def _seconds(clock, job, *arguments, **options):
    began = clock()
    job(*arguments, **options)
    return clock() - began


wall_seconds = partial(_seconds, time.perf_counter)
cpu_seconds = partial(_seconds, time.process_time)
