import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

from neurorl.cli import main

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's data, with `data` and `golden` in it."""
    folder = os.environ.get("NEURORL_REFERENCE_DATA")
    if not folder:
        pytest.skip("NEURORL_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def command(capsys):
    """Run the command line in this process; gives its exit code, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run
