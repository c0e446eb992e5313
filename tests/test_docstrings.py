"""Every public call and class has a numpydoc docstring, whose example runs."""

import doctest
import inspect
import re
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import neurorl as nrl

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (nrl, nrl.evaluation, nrl.recordings, nrl.plots)
    for name in module.__all__
    if callable(getattr(module, name))
}
# A method that is too much for one line has sections, and an example, of its own.
PUBLIC |= {
    f"{owner}.{name}": method
    for owner, kind in PUBLIC.items()
    if inspect.isclass(kind)
    for name, method in vars(kind).items()
    if inspect.isfunction(method) and "Returns\n" in (method.__doc__ or "")
}
# These pass their keywords on to a class of the user's choosing.
OPEN = {"neurorl.learner", "neurorl.task", "neurorl.Learner"}


@pytest.mark.parametrize("name", PUBLIC)
def test_arguments_are_described_and_the_example_runs(name, tmp_path, monkeypatch):
    thing = PUBLIC[name]
    text = inspect.getdoc(thing)
    if inspect.isfunction(thing) or "Parameters\n---" in text:
        section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
        described = re.findall(r"\w+", " ".join(re.findall(r"^[^\s:][^:\n]*", section, re.M)))
        arguments = inspect.signature(thing).parameters
        assert set(arguments) <= {"self", *described}
        assert name in OPEN or all(x.kind != x.VAR_KEYWORD for x in arguments.values())
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation is not None:
        assert "Returns\n-------" in text

    monkeypatch.chdir(tmp_path)
    scope = {"nrl": nrl, "np": np, "pd": pd, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(text, scope, name, None, 0)
    with warnings.catch_warnings():
        failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    plt.close("all")
    assert attempted > 0 and failed == 0
