"""The values that a hyperparameter may take. Every search sees them as places from 0 to 1."""

import math
from numbers import Real
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator


def is_number(x: object) -> bool:
    return isinstance(x, Real) and not isinstance(x, bool)


class ConfigTable(BaseModel):
    """A table of the file. It refuses unknown keys, and text or `true` in place of a number."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Range(ConfigTable):
    """From `low` to `high` on a `scale`, or a list of `values`.

    "log-complement" is even in log(1 - x), which suits a discount. Values that are not numbers are
    `labels`, and go by their index everywhere but in the learner and the tables.
    """

    low: int | float = 0
    high: int | float = 0
    scale: Literal["linear", "log", "log-complement"] = "linear"
    values: list[Any] = []
    start: Any = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if given & {"low", "high", "values"} not in ({"low", "high"}, {"values"}):
            raise ValueError("A range needs either low and high, or values.")
        if self.labels:
            if len({*map(repr, self.values)}) < max(len(self.values), 2):
                raise ValueError(f"values must be two or more, all different; got {self.values}.")
            if self.start is not None and self.start not in self.values:
                raise ValueError(f"start must be one of the values; got {self.start!r}.")
            return self
        if not all(map(math.isfinite, self.values)):
            raise ValueError(f"values must be finite; got {self.values}.")
        if "values" in given and (len(self.values) < 2 or self.values != sorted({*self.values})):
            raise ValueError(f"values must be two or more rising numbers; got {self.values}.")
        low, high = self.ends
        if low >= high:
            raise ValueError(f"low must be below high; got {low} and {high}.")
        if self.scale == "log" and low <= 0:
            raise ValueError(f"On the scale 'log', low must be above 0; got {low}.")
        if self.scale == "log-complement" and high >= 1:
            raise ValueError(f"On the scale 'log-complement', high must be below 1; got {high}.")
        if self.start is not None and not self.holds(self.start):
            raise ValueError(f"start must be within the range; got {self.start!r}.")
        return self

    @property
    def labels(self) -> bool:
        return not all(map(is_number, self.values))

    @property
    def listed(self) -> list[Any]:
        """The values, as numbers."""
        return list(range(len(self.values))) if self.labels else self.values

    @property
    def ends(self) -> tuple[float, float]:
        return (self.listed[0], self.listed[-1]) if self.values else (self.low, self.high)

    def holds(self, x: Any) -> bool:
        return x in self.values if self.values else is_number(x) and self.low <= x <= self.high

    def encoded(self, value: Any) -> float:
        return self.values.index(value) if self.labels else value

    def decoded(self, x: float) -> Any:
        return self.values[round(x)] if self.labels else x

    def shown(self, x: float) -> Any:
        """For a table."""
        return str(self.decoded(x)) if self.labels else x

    def _warp(self, x: float) -> float:
        return x if self.scale == "linear" else math.log(x if self.scale == "log" else 1 - x)

    def at(self, place: float) -> float:
        if self.values:
            return self.listed[min(int(place * len(self.values)), len(self.values) - 1)]
        x = (1 - place) * self._warp(self.low) + place * self._warp(self.high)
        if self.scale != "linear":
            x = math.exp(x) if self.scale == "log" else 1 - math.exp(x)
        return self.clip(float(f"{x:.12g}"))  # so that a start of 0.1 stays 0.1

    def place(self, x: float) -> float:
        if self.values:
            return (self.listed.index(x) + 0.5) / len(self.values)
        low, high = self._warp(self.low), self._warp(self.high)
        return (self._warp(x) - low) / (high - low)

    def clip(self, x: float) -> float:
        return min(max(x, self.ends[0]), self.ends[1])

    def levels(self, n: int) -> list[float]:
        """The listed values, or n of them evenly spaced from end to end."""
        return self.listed or [self.at(k / (n - 1)) for k in range(n)]

    def is_at_edge(self, x: float) -> bool:
        if self.labels:
            return False
        return x in self.ends or (not self.values and abs(self.place(x) - 0.5) > 0.45)
