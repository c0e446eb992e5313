"""Convert a TDT block, a `.doric` file or phy's folder to NWB, for `neurorl extract`.

    python docs/to_nwb.py SOURCE OUT.nwb

This needs the extra `convert`, and for TDT also `pip install tdt`. Every stream keeps its name.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

from neuroconv import ConverterPipe, datainterfaces


def to_nwb(source: Path, out: Path) -> None:
    if source.suffix == ".doric":
        reader, where = datainterfaces.DoricFiberPhotometryInterface, {"file_path": source}
        parts = {"events": datainterfaces.DoricEventsInterface(source)}
    elif any(source.glob("*.tsq")):
        reader, where = datainterfaces.TDTFiberPhotometryInterface, {"folder_path": source}
        parts = {"events": datainterfaces.TDTEventsInterface(source)}
    else:
        units = datainterfaces.PhySortingInterface(source, exclude_cluster_groups=["noise"])
        reader, parts = None, {"units": units}
    streams = reader.get_available_streams(source) if reader else []
    for name in streams:
        parts[name] = reader(**where, stream_names=name, metadata_key=name)

    converter = ConverterPipe(parts)
    metadata = converter.get_metadata()
    for name in streams:
        metadata["FiberPhotometry"][name]["name"] = name
    # NWB needs a start, which phy does not record. neurorl uses it only as the session's label.
    saved = datetime.fromtimestamp(source.stat().st_mtime, UTC)
    metadata["NWBFile"].setdefault("session_start_time", saved)
    converter.run_conversion(out, metadata=metadata)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    to_nwb(Path(sys.argv[1]), Path(sys.argv[2]))
