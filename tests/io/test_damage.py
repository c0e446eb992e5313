"""A damaged file gives a result or one message, and an oversized one is refused before it loads."""

import gzip
import io
import json
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from imitations import MEDPC, OLD_PYCONTROL, PYCONTROL
from scipy.io import savemat

import neurorl as nrl
from neurorl.recordings import read_events, read_signal

pytestmark = pytest.mark.usefixtures("here")
TRIALS = pd.DataFrame({"mouse": "m1", "trial": range(6), "choice": [*"LRLLRL"], "reward": 1.5})
FRAMES = pd.DataFrame({"Timestamp": np.arange(12) / 30, "LedState": [1, 2] * 6, "G0": range(12)})
PPD = (
    b'{"mode": "3EX_2EM_pulsed", "version": "1.1", "sampling_rate": 20, "volts_per_division": [1]}'
)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def read_scores(path):
    return nrl.evaluation.prepare(nrl.read_scores(path)).table


READERS = {
    "t.csv": (TRIALS.to_csv(index=False), nrl.read_trials),
    "t.txt": (TRIALS.to_csv(sep=" ", index_label=False), nrl.read_trials),
    "t.csv.gz": (gzip.compress(TRIALS.to_csv().encode(), mtime=0), nrl.read_trials),
    "t.json": (TRIALS.to_json(orient="records"), nrl.read_trials),
    "t.xlsx": (written(TRIALS.to_excel), nrl.read_trials),
    "t.pqt": (written(TRIALS.to_parquet), nrl.read_trials),
    "t.mat": (written(lambda x: savemat(x, {"data": TRIALS.to_dict("list")})), nrl.read_trials),
    "control.tsv": (PYCONTROL, nrl.read_trials),
    "control.txt": (OLD_PYCONTROL, read_events),
    "med.txt": (MEDPC, lambda x: nrl.read_trials(x, {"choice": "A", "reward": "B"})),
    "med.dat": (MEDPC, lambda x: read_events(x, ["D.011"], where="subject == 'm1'")),
    "wide.csv": ("trial,cue_time,rt_time\n1,2.5,0.3\n2,7.5,0.2\n3,9,0.4\n", read_events),
    "ttl.csv": ("time,ttl\n0,0\n1,1\n2,0\n3,1\n", lambda x: read_events(x, ["ttl"])),
    "npm.csv": (FRAMES.to_csv(index=False), read_signal),
    "a.ppd": (len(PPD).to_bytes(2, "little") + PPD + bytes(range(240)), read_signal),
    "monitor.csv": ('#{"t_start": 1.0}\nr,l,t\n1.5,10,0.1\n2.5,12,0.2\n', read_scores),
    "wandb.csv": ("Step,a-1 - r,a-1 - r__MIN,b-1 - r\n1,2,2,3\n2,3,3,4\n", read_scores),
    "wide.tsv": ("one\ttwo\n1\t2\n3\t4\n", read_scores),
    "s.json": (json.dumps({"a": {"x": [1, 2]}, "b": {"x": [3, 4]}}), read_scores),
    "e.npz": (written(lambda x: np.savez(x, timesteps=[1, 2], results=np.eye(2))), read_scores),
}
PLACE = st.floats(0, 1)
JUNK = st.one_of(st.binary(max_size=2), st.sampled_from([bytes([x]) for x in b',"\n\t .-0e:[{']))


@pytest.mark.parametrize("name", READERS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(kept=st.one_of(st.just(1), PLACE), changes=st.lists(st.tuples(PLACE, JUNK), max_size=3))
def test_a_cut_or_scrambled_file_gives_a_result_or_one_message(name, kept, changes):
    whole, read = READERS[name]
    content = bytearray(whole.encode() if isinstance(whole, str) else whole)
    for place, junk in changes:
        content[(at := int(place * len(content))) : at + 1] = junk
    Path(name).write_bytes(content[: int(kept * len(content))])
    with warnings.catch_warnings(action="ignore"):
        try:
            assert len(read(name))
        except ValueError as error:
            assert changes or kept < 1
            # Each of our messages is a line that ends a sentence; those of libraries are not.
            assert "\n" not in str(error) and str(error).endswith((".", "?"))


def test_a_matlab_file_that_crashes_the_parser_gives_a_message_and_the_next_is_read():
    whole = written(lambda x: savemat(x, {"choice": [0.0, 1.0], "reward": [1.0, 1.0]}))
    doubles = np.array([9, 16], "u4").tobytes()  # the type and the size of two numbers
    Path("bad.mat").write_bytes(whole.replace(doubles, np.array([0, 16], "u4").tobytes()))
    with pytest.raises(ValueError, match=r"bad\.mat: This is not a MATLAB file, or it is damaged"):
        nrl.read_trials("bad.mat")
    Path("good.mat").write_bytes(whole)
    assert nrl.read_trials("good.mat")["choice"].tolist() == [0, 1]


def test_a_cut_event_file_is_read_as_far_as_it_goes_with_a_note():
    from tensorboard.summary import Writer

    writer = Writer("ppo_1")
    for step in range(3):
        writer.add_scalar("charts/episodic_return", step / 2, step)
        writer.add_scalar("charts/sps", 100, step)
    writer.close()
    (path,) = Path("ppo_1").iterdir()
    with pytest.raises(ValueError, match="It has charts/episodic_return and charts/sps"):
        nrl.read_scores("ppo_1")
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.warns(UserWarning, match="cut short"):
        assert nrl.read_scores("ppo_1", {"score": "charts/sps"})["step"].tolist() == [0, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_oversized_files_are_refused_under_a_cap_on_memory():
    h5py, pyarrow = pytest.importorskip("h5py"), pytest.importorskip("pyarrow.parquet")
    rows = b"0,1\n" * 2**20
    for name, start in {"a.csv": b"choice,reward\n" + rows, "a.ppd": READERS["a.ppd"][0]}.items():
        with open(name, "wb") as file:
            file.write(start)
            file.truncate(10**10)  # a sparse file, which takes no room
    Path("a.csv.gz").write_bytes(gzip.compress(b"choice,reward\n") + gzip.compress(rows) * 200)
    zeros = np.zeros(2**24, np.int8)
    np.savez_compressed("a.npz", ppo=zeros)
    savemat("a.mat", {"data": {"session": dict.fromkeys("abcdefg", zeros)}}, do_compression=True)
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("xl/worksheets/sheet1.xml", b"<row><c><v>1</v></c></row>" * 2**22)
    part = pyarrow.core.pa.table({"choice": np.zeros(2**20, np.int8)})
    with pyarrow.ParquetWriter("a.parquet", part.schema) as file:
        for _ in range(40):
            file.write_table(part)
    nwb = pytest.importorskip("pynwb")
    content = nwb.NWBFile("synthetic", "1", pd.Timestamp("2026", tz="UTC").to_pydatetime())
    data = nwb.H5DataIO(np.zeros(10), maxshape=(None,), chunks=(1000,))
    content.add_acquisition(nwb.TimeSeries(name="signal", data=data, unit="V", rate=1000.0))
    with nwb.NWBHDF5IO("a.nwb", "w") as file:
        file.write(content)
    with h5py.File("a.nwb", "a") as file:
        file["acquisition/signal/data"].resize((10**8,))
    program = """
import glob, resource, psutil, pynwb, pyarrow.parquet
import scipy.io
from neurorl import read_scores
from neurorl.recordings import read_signal
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 3 * 10**8,) * 2)
for path in glob.glob("a.*"):
    try:
        (read_scores if path == "a.npz" else read_signal)(path)
    except ValueError as error:
        print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", program]).count(b"It is too large") == 8
