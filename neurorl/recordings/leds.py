"""Recordings whose LEDs take turns, frame by frame, as Neurophotometrics' do."""

import re

import numpy as np
import pandas as pd

from neurorl._checks import listing, source_of
from neurorl.data.columns import numbers_of
from neurorl.io.names import is_usual
from neurorl.io.nwb_series import LONGEST_ISOSBESTIC
from neurorl.io.understood import say, warn

_BITS = {415: 1, 470: 2, 560: 4}  # of Neurophotometrics' `LedState`; higher ones are digital lines
_REGION = re.compile(r"Region\d+[GR]|[GR]\d+", re.IGNORECASE)
_RED = re.compile(r"Region\d+R|R\d+", re.IGNORECASE)
_CHANNEL = re.compile(r"(.+):(\d{3})")
_LONGEST_BLUE = 520  # nm
_FEWEST_LEVELS = 8  # with fewer, a gap between them is only the digitiser's step
_N_FRAMES, _N_CHUNKS, _FASTEST = 60, 100, 500  # searched for an alternation, up to so many Hz


def channel_of(name: str | None) -> tuple[str | None, int | None]:
    """`Region0G:470` is a column and a wavelength."""
    match = _CHANNEL.fullmatch(name) if isinstance(name, str) else None
    return (match[1], int(match[2])) if match else (name, None)


def led_column(table: pd.DataFrame) -> str | None:
    """The column that says which LED lit each frame."""
    is_neurophotometrics = any(is_usual(x, "framecounter") for x in table) or regions_of(table)
    pattern = "led|ledstate|flags" if is_neurophotometrics else "led|ledstate"
    names = [x for x in table if is_usual(x, pattern)]
    if "led" in names and table["led"].ne(table["led"].shift()).mean() < 0.5:
        names.remove("led")  # it stays on for a while, as a stimulus does
    return names[0] if names else None


def regions_of(table: pd.DataFrame) -> list[str]:
    return [x for x in table if _REGION.fullmatch(str(x))]


def split_leds(
    table: pd.DataFrame, led: str, region: str, wavelengths: dict[str, int | None]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Empty `signal` and `control` where their LED was off. Also gives those LEDs' wavelengths.

    Unless told otherwise a green region's signal is under the blue LED and a red one's under the
    yellow, and the control is the same region under the violet.
    """
    lit = _lit(table[led])
    is_red = bool(_RED.fullmatch(region))
    excitations = sorted(nm for nm in lit if nm > LONGEST_ISOSBESTIC)
    fitting = [nm for nm in excitations if (nm > _LONGEST_BLUE) == is_red] or excitations
    violet = [nm for nm in lit if nm <= LONGEST_ISOSBESTIC]
    chosen, channels = {}, {}
    for role, usual in {"signal": fitting, "control": violet}.items():
        nm = wavelengths.get(role) or next(iter(usual), None)
        if role == "control" and nm is None and role not in table:
            continue
        if nm not in lit:
            raise ValueError(
                f"{source_of(table)}Column {led!r} shows no frame for the {role}. Its LEDs are of "
                f"{listing(lit) or 'no'} nm. Name one as in --column {role}={region}:470."
            )
        chosen[role], channels[role] = nm, table.get(role, table["signal"]).where(lit[nm])
    if n_unused := int((~np.any(list(lit.values()), axis=0)).sum()):
        say(f"Frames with no LED, or with several at once, are left out: {n_unused:,}.")
    return table.assign(**channels), chosen


def _lit(values: pd.Series) -> dict[int, np.ndarray]:
    """For each LED's wavelength, the frames that it lit. The column holds bits, or wavelengths."""
    codes = np.nan_to_num(numbers_of(values)).astype(int)
    if not is_usual(values.name, "ledstate|flags"):
        if codes[codes > 0].min(initial=999) > 300:
            return {int(nm): codes == nm for nm in np.unique(codes[codes > 0])}
        warn(f"Column {values.name!r} is read as Neurophotometrics' codes: 1 is 415 nm, 2 is 470.")
    # Blue and yellow may share a frame, since they are seen in different regions. Violet may not.
    violet = codes & _BITS[415] > 0
    lit = {415: codes & 7 == _BITS[415]}
    lit |= {nm: (codes & _BITS[nm] > 0) & ~violet for nm in (470, 560)}
    return {nm: frames for nm, frames in lit.items() if frames.sum() > 1}


def require_one_led(name: str, values: np.ndarray, rate: float) -> None:
    """Refuse a channel whose level keeps repeating, far beyond its noise."""
    if period := _short_period(values, rate):
        how = f"{period} levels, sample by sample"
    elif period := _long_period(values, rate):
        how = f"levels, every {period} samples"
    else:
        return
    raise ValueError(
        f"The {name} alternates between {how}, so it probably holds the frames of several LEDs. "
        "Name the column that gives each frame's wavelength in nm with --column led=THEIRS, or "
        'compute it, as in --column "led=415 + 55 * (frame % 2)"; or use columns={"led": ...} in '
        "read_signal."
    )


def _chunks(values: np.ndarray, size: int) -> np.ndarray:
    n_chunks = len(values) // size
    return values[: n_chunks * size].reshape(n_chunks, size)[:: 1 + n_chunks // _N_CHUNKS]


def _short_period(values: np.ndarray, rate: float) -> int:
    """A camera's LEDs change at every frame, and their levels may be close. 0 if none do."""
    chunks = _chunks(values, _N_FRAMES)
    if not len(chunks) or rate > _FASTEST:
        return 0
    for period in (2, 3, 4):
        cycles = chunks.reshape(len(chunks), -1, period)
        noise = np.abs(np.diff(cycles, axis=1)).mean(axis=(1, 2))
        if np.mean(np.ptp(cycles.mean(axis=1), axis=1) > 2 * noise) > 0.5:
            return period
    return 0


def _long_period(values: np.ndarray, rate: float) -> int:
    """A faster device samples each turn many times. Unlike hum, that leaves a gap in the levels."""
    chunks, periods = _chunks(values, max(_N_FRAMES, int(min(rate, len(values))))), []
    for chunk in chunks:
        if len(levels := np.unique(chunk)) < _FEWEST_LEVELS:
            continue
        below = np.diff(levels).argmax()
        waits = np.diff(np.flatnonzero(np.diff((chunk > levels[below]).astype(int)) > 0))
        is_split = levels[below + 1] - levels[below] > np.ptp(levels) / 3
        if is_split and len(waits) >= 3 and np.ptp(waits) <= 1 + waits.mean() / 10:
            periods.append(np.median(waits))
    return round(np.median(periods)) if len(periods) > len(chunks) / 2 else 0
