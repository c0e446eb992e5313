"""pyPhotometry's binary files.

Two bytes give the length of a JSON header. Then come 16-bit words, the channels in turn: the top
15 bits are a sample and the lowest is a digital input. From version 1.1, pulsed modes store two
words a sample, with the LED on and off.
"""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import binary_opening

from neurorl._checks import listing
from neurorl.io.files import BYTES_PER_CELL, naming, require_file, require_memory

_CONTINUOUS = ("2EX_2EM_continuous", "2 colour continuous", "GCaMP/RFP")
_THREE_LEDS = "3EX_2EM_pulsed"  # green, red, and then green's isosbestic control
_PULSED = (
    *("2EX_1EM_pulsed", "1 colour time div.", "GCaMP/iso"),
    *("2EX_2EM_pulsed", "2 colour time div.", "GCaMP/RFP_dif"),
    _THREE_LEDS,
)
_FULL_SCALE, _CLIPS_AT = 2**15, 0.98


class Ppd(NamedTuple):
    table: pd.DataFrame  # `time` in seconds, `analog_1`, ... in volts, and `digital_1`, ...
    controls: dict[str, str]  # of each channel that has one
    clipped: dict[str, float]  # the share of samples, where subtracting the dark level hides it


def read_ppd(path: str | Path) -> Ppd:
    """Samples that the computer lost, and stored as zeros, are empty."""
    path = require_file(path)
    with naming(path), open(path, "rb") as file:
        header = file.read(int.from_bytes(file.read(2), "little"))
        mode, rate, volts, n_words = _layout(header)
        require_memory(BYTES_PER_CELL * (size := path.stat().st_size) / n_words, size / 12)
        content = file.read()
    n_channels = 3 if mode == _THREE_LEDS else 2
    # A recording that was stopped by force can end in the middle of a sample.
    n_samples = len(content) // (2 * n_channels * n_words)
    words = np.frombuffer(content, "<u2", n_samples * n_channels * n_words)
    # A run of zeros as long as two samples spans every channel, so it is no measurement.
    lost = binary_opening(words == 0, np.ones(2 * n_channels * n_words))
    lost = lost.reshape(n_samples, n_channels, n_words).any(axis=2)
    words = words.reshape(n_samples, n_channels, n_words)

    columns, clipped = {"time": np.arange(n_samples) / rate}, {}
    for k, scale in enumerate(np.resize(volts, n_channels)):
        name, levels = f"analog_{k + 1}", (words[:, k] >> 1) * scale
        columns[name] = levels[:, 0] - levels[:, 1] if n_words == 2 else levels[:, 0]
        columns[name][lost[:, k]] = np.nan
        if n_words == 2 and n_samples:
            clipped[name] = float(np.mean(words[:, k, 0] >> 1 > _CLIPS_AT * _FULL_SCALE))
    for k in range(1 if mode == _THREE_LEDS else 2):
        columns[f"digital_{k + 1}"] = np.where(lost[:, k], np.nan, words[:, k, 0] & 1)
    controls = {"analog_1": "analog_2", "analog_2": "analog_1"}
    if mode == _THREE_LEDS:
        controls = {"analog_1": "analog_3", "analog_2": "analog_3"}
    return Ppd(pd.DataFrame(columns, copy=False), controls, clipped)


def _layout(text: bytes) -> tuple[str, float, np.ndarray, int]:
    """The mode, the rate, each channel's volts per division, and the words in a sample."""
    try:
        header = json.loads(text)
        mode, rate = header["mode"], float(header["sampling_rate"])
        volts = np.array(header["volts_per_division"], float)
        version = tuple(map(int, str(header["version"]).split(".")[:2]))
        if not (0 < rate < math.inf and volts.size):
            raise ValueError
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            "It does not start with a pyPhotometry header. Copy or export it again."
        ) from error
    if mode not in (*_CONTINUOUS, *_PULSED):
        raise ValueError(
            f"The mode {mode!r} is not one of pyPhotometry's, so the order of its channels is "
            f"unknown. The modes are {listing([*_CONTINUOUS, *_PULSED], 12)}. Export it as a table."
        )
    return mode, rate, volts, 2 if version >= (1, 1) and mode in _PULSED else 1
