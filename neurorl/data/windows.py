"""The columns that say how each response to a timed event was measured.

A response is the mean over a window, less a baseline, less a share of what the sensor still held
just before the event. So it also holds what happened at the ticks around its event, and a rule
needs these columns to predict that part.
"""

import numpy as np
import pandas as pd

from neurorl._checks import listing, rows_of
from neurorl.data.columns import numbers_of
from neurorl.data.grouping import codes_by
from neurorl.data.order import changes

JUST_BEFORE = (-0.15, -0.03)  # seconds after an event, in which the sensor's tail is measured
SPANS = ["window_from", "window_to", "baseline_from", "baseline_to"]  # seconds after the event
SENSOR = ["sensor_rise", "sensor_decay", "sensor_latency"]
WINDOW_COLUMNS = [*SPANS, "tail_share", *SENSOR]


def with_windows(table: pd.DataFrame) -> pd.DataFrame:
    """With every one of the columns. They are 0 in a row that has no window.

    Nor has a row whose window holds another row, or that ends its session.
    """
    missing = [name for name in WINDOW_COLUMNS if name not in table.columns]
    if not {"window_to", "sensor_decay"}.isdisjoint(missing):
        return table.assign(**dict.fromkeys(WINDOW_COLUMNS, 0.0))
    if missing:
        raise ValueError(
            f"The table says how its responses were measured, but lacks {listing(missing)}. Keep "
            "all the columns that extract wrote."
        )
    given = {name: np.nan_to_num(numbers_of(table[name])) for name in WINDOW_COLUMNS}
    is_measured = given["window_to"] > given["window_from"]
    rise, decay = given["sensor_rise"], given["sensor_decay"]
    if (bad := is_measured & ~((rise > 0) & (rise < decay))).any():
        raise ValueError(
            f"A sensor needs 0 < sensor_rise < sensor_decay, which fails in {rows_of(table, bad)}."
        )
    session = codes_by(table, ["subject", "session"])
    time, goes_on = table["time"].to_numpy(), ~np.roll(changes(session), -1)
    is_clear = is_measured & goes_on & (np.roll(time, -1) - time >= given["window_to"])
    return table.assign(**{name: x * is_clear for name, x in given.items()})
