"""pyPhotometry's binary files.

Two bytes give the length of a JSON header. Then come 16-bit words, the channels in turn: the top
15 bits are a sample and the lowest is a digital input. From version 1.1, pulsed modes store two
words a sample, with the LED on and off.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def read_ppd(path: str | Path) -> pd.DataFrame:
    """`time` in seconds, `analog_1`, `analog_2`, ... in volts, and `digital_1`, ..."""
    content = Path(path).read_bytes()
    start = 2 + int.from_bytes(content[:2], "little")
    try:
        header = json.loads(content[2:start])
        rate, volts = float(header["sampling_rate"]), header["volts_per_division"]
        version = tuple(map(int, str(header["version"]).split(".")[:2]))
        n_words = 2 if version >= (1, 1) and "pulsed" in header["mode"] else 1
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} does not start with a pyPhotometry header. Copy or export it again."
        ) from error
    n_channels = header.get("n_analog_signals", 2)
    # A recording that was stopped by force can end in the middle of a sample.
    n_samples = (len(content) - start) // (2 * n_channels * n_words)
    words = np.frombuffer(content, "<u2", n_samples * n_channels * n_words, start)
    words = words.reshape(n_samples, n_channels, n_words)

    columns = {"time": np.arange(n_samples) / rate}
    for k, scale in enumerate(np.resize(volts, n_channels)):
        levels = (words[:, k] >> 1) * scale
        columns[f"analog_{k + 1}"] = levels[:, 0] - levels[:, 1] if n_words == 2 else levels[:, 0]
    for k in range(header.get("n_digital_signals", 2)):
        columns[f"digital_{k + 1}"] = (words[:, k, 0] & 1).astype(bool)
    return pd.DataFrame(columns, copy=False)
