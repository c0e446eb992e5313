"""The values that a hyperparameter may take. Every search sees them as places from 0 to 1."""

import math
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator


class ConfigTable(BaseModel):
    """A table of the file. It refuses unknown keys, and text or `true` in place of a number."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Range(ConfigTable):
    """From `low` to `high` on a `scale`, or a list of `values`.

    "log-complement" is even in log(1 - x), which suits a discount.
    """

    low: int | float = 0
    high: int | float = 0
    scale: Literal["linear", "log", "log-complement"] = "linear"
    values: list[int | float] = []
    start: int | float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if given & {"low", "high", "values"} not in ({"low", "high"}, {"values"}):
            raise ValueError("A range needs either low and high, or values.")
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
            raise ValueError(f"start must be within the range; got {self.start}.")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        return (self.values[0], self.values[-1]) if self.values else (self.low, self.high)

    def holds(self, x: float) -> bool:
        return x in self.values if self.values else self.low <= x <= self.high

    def _warp(self, x: float) -> float:
        return x if self.scale == "linear" else math.log(x if self.scale == "log" else 1 - x)

    def at(self, place: float) -> float:
        if self.values:
            return self.values[min(int(place * len(self.values)), len(self.values) - 1)]
        x = (1 - place) * self._warp(self.low) + place * self._warp(self.high)
        if self.scale != "linear":
            x = math.exp(x) if self.scale == "log" else 1 - math.exp(x)
        return self.clip(float(f"{x:.12g}"))  # so that a start of 0.1 stays 0.1

    def place(self, x: float) -> float:
        if self.values:
            return (self.values.index(x) + 0.5) / len(self.values)
        low, high = self._warp(self.low), self._warp(self.high)
        return (self._warp(x) - low) / (high - low)

    def clip(self, x: float) -> float:
        return min(max(x, self.ends[0]), self.ends[1])

    def levels(self, n: int) -> list[float]:
        """The listed values, or n of them evenly spaced from end to end."""
        return self.values or [self.at(k / (n - 1)) for k in range(n)]

    def is_at_edge(self, x: float) -> bool:
        return x in self.ends or (not self.values and abs(self.place(x) - 0.5) > 0.45)
