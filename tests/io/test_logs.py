"""The logs of pyControl and MED-PC give their trials and their events."""

from pathlib import Path

import pytest
from imitations import MEDPC, OLD_PYCONTROL, PYCONTROL
from numpy.testing import assert_allclose, assert_array_equal

import neurorl as nrl
from neurorl.recordings import read_events

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    "text",
    [PYCONTROL, "Cohort 2\n" + PYCONTROL.replace(".", ","), OLD_PYCONTROL.replace("\n", "\r")],
    ids=["tsv", "resaved", "txt"],
)
def test_pycontrol(text):
    Path("log").write_text(text)
    events = read_events("log", ["cue", "left", "right"])
    assert events["event"].tolist() == ["cue", "left", "cue", "right"]
    assert_allclose(events["time"], [1.5, 2.25, 6, 6.5])
    trials = nrl.read_trials("log")[["subject", "choice", "reward"]]
    assert trials.to_numpy().tolist() == [["m1", "L", 1], ["m1", "R", 0]]
    Path("log").write_text("".join(x for x in text.splitlines(True) if "choice" not in x))
    with pytest.raises(ValueError, match="pyControl log of events, not a table"):
        nrl.read_trials("log")


def test_medpc_arrays_are_columns_once_they_are_named():
    Path("log").write_text(MEDPC)
    with pytest.raises(ValueError, match=r"MED-PC log, not a table.*A \(6\), B \(6\)"):
        nrl.read_trials("log")
    trials = nrl.read_trials("log", {"choice": "A", "reward": "B"})
    assert trials["subject"].tolist() == ["m1"] * 6 + ["m2"] * 6
    assert_array_equal(trials[["choice", "reward"]][6:].T, [[1, 2, 2, 1, 1, 2], [1, 0, 0, 1, 0, 1]])


def test_medpc_events_are_arrays_of_times_or_of_coded_times():
    Path("log").write_text(MEDPC)
    with pytest.raises(ValueError, match="--where"):
        read_events("log", {"cue": "C"})
    for name, unit in [("C", "s"), ("D.011", "cs")]:
        events = read_events("log", {"cue": name}, time_unit=unit, where="subject == 'm2'")
        assert_allclose(events["time"], [1.5, 6])
    with pytest.raises(ValueError, match="do not rise"):
        read_events("log", {"cue": "A"})
