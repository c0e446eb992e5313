"""The wording of errors. It lives in `evaluation`, which must stand alone, and is shared here."""

from neurorl.evaluation.wording import (
    SOURCE,
    as_names,
    counted,
    listing,
    natural_order,
    require_count,
    require_known,
    rows_of,
    source_of,
    suggestion,
)

__all__ = [
    "SOURCE",
    "as_names",
    "counted",
    "listing",
    "natural_order",
    "require_count",
    "require_known",
    "rows_of",
    "source_of",
    "suggestion",
]
