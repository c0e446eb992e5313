"""Imitations of TDT's, Doric's and phy's files keep their numbers through neuroconv and NWB."""

import runpy
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurorl.recordings import read_events, read_signal, read_spikes

pytest.importorskip("neuroconv")
pytestmark = pytest.mark.filterwarnings("ignore")
TIME = np.arange(2560) / 128
SIGNAL, CONTROL = np.float32([5 + np.sin(TIME), 3 + np.cos(TIME)])
CUES = np.array([2.0, 7.5, 13.0])


def converted(source):
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/to_nwb.py"))
    script["to_nwb"](source, out := source.parent / "converted.nwb")
    return out


def test_a_tdt_block(tmp_path):
    pytest.importorskip("tdt")
    start, rows, data = 1.7e9, [], b""

    def header(size, kind, code, at, payload, form=0, rate=0.0, channel=0):
        return struct.pack("<ii4sHHd8sif", size, kind, code, channel, 0, at, payload, form, rate)

    for first in range(0, len(TIME), 128):
        for code, values in {b"465A": SIGNAL, b"405A": CONTROL}.items():
            offset = struct.pack("<q", len(data))
            rows.append(
                (TIME[first], header(138, 0x8101, code, start + TIME[first], offset, 0, 128, 1))
            )
            data += values[first : first + 128].tobytes()
    rows += [(at, header(10, 0x101, b"Cue_", start + at, struct.pack("<d", 1), 4)) for at in CUES]
    marks = [
        header(10, 0x8801, struct.pack("<i", k), start + at, b"") for k, at in [(1, 0), (2, 20)]
    ]
    (block := tmp_path / "block").mkdir()
    body = b"".join(row for _, row in sorted(rows, key=lambda x: x[0]))
    (block / "a.tsq").write_bytes(bytes(40) + marks[0] + body + marks[1])
    (block / "a.tev").write_bytes(data)
    with pytest.raises(ValueError, match=r"TDT block.*neuroconv"):
        read_signal(block)
    path = converted(block)
    assert_allclose(read_signal(path).T, [TIME, SIGNAL, CONTROL], atol=1e-4)
    assert_allclose(read_events(path)["time"], CUES, atol=1e-4)


def test_a_doric_file(tmp_path):
    import h5py

    line = ((TIME[:, None] >= CUES) & (TIME[:, None] < CUES + 0.1)).any(axis=1)
    groups = {
        "AIN01xAOUT01-LockIn": {"Values": CONTROL},
        "AIN01xAOUT02-LockIn": {"Values": SIGNAL},
        "DigitalIO": {"DIO01": line.astype(float)},
    }
    with h5py.File(source := tmp_path / "a.doric", "w") as file:
        for name, streams in groups.items():
            group = file.create_group(f"DataAcquisition/FPConsole/Signals/Series0001/{name}")
            group.update({"Time": TIME, **streams})
    with pytest.raises(ValueError, match="neuroconv"):
        read_signal(source)
    path = converted(source)
    with pytest.raises(ValueError, match=r"which series is the signal.*AOUT01.*AOUT02"):
        read_signal(path)
    name = "FPConsole_Signals_Series0001_AIN01xAOUT0{}-LockIn_Values".format
    found = read_signal(path, {"signal": name(2), "control": name(1)})
    assert_allclose(found.T, [TIME, SIGNAL, CONTROL])
    assert_allclose(read_events(path, {"cue": "DIO01"})["time"], CUES)


def test_phys_folder(tmp_path):
    (folder := tmp_path / "phy").mkdir()
    np.save(folder / "spike_times.npy", np.array([3000, 6000, 45000, 60000, 70000]))
    np.save(folder / "spike_clusters.npy", np.array([0, 1, 0, 1, 2]))
    (folder / "params.py").write_text("sample_rate = 30000.0\n")
    (folder / "cluster_group.tsv").write_text("cluster_id\tgroup\n0\tgood\n1\tgood\n2\tnoise\n")
    with pytest.raises(ValueError, match=r"phy.*neuroconv"):
        read_spikes(folder)
    assert_allclose(read_spikes(converted(folder)).T, [[0, 1, 0, 1], [0.1, 0.2, 1.5, 2]])
