"""The arrays of fixed size in which the kit takes and gives the values of spaces."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

#: One row for each field of an agent, or of an env.
Rows = list[bytes]

#: A space with more leaves is read as a whole, since an env has only so many fields.
MAX_LEAVES = 12
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class Field:
    """One array of each agent. Its lists of ends repeat to fill the rows of all agents."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self.shape)

    @property
    def byte_count(self) -> int:
        """The length of one agent's row."""
        return self.size * np.dtype(self.dtype).itemsize

    def ranges(self) -> list[tuple[float, float]]:
        """The least and the greatest value of each element of one agent."""
        given = list(zip(self.lows, self.highs, strict=True))
        return given * (self.size // len(given))


def keeps_to(space: spaces.Space[Any], *kinds: type[spaces.Space[Any]]) -> bool:
    """Whether a space is of one of these kinds, with no `contains` of its own."""
    return any(type(space).contains is kind.contains for kind in kinds)


def is_numeric(space: spaces.Space[Any]) -> bool:
    """Whether a space's values are arrays with a range for each element, and nothing more."""
    return keeps_to(space, *_NUMERIC) and math.prod(space.shape or ()) > 0


def parts_of(space: spaces.Space[Any]) -> dict[Any, spaces.Space[Any]] | None:
    """The spaces in a `Dict` or a `Tuple`, by their keys or indices."""
    if isinstance(space, spaces.Dict) and keeps_to(space, spaces.Dict):
        return dict(space.spaces)
    if isinstance(space, spaces.Tuple) and keeps_to(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return None


def name_of_part(name: str, key: object) -> str:
    """The name of the field for one part of a space."""
    text = "".join(letter if letter.isprintable() else "?" for letter in str(key))
    return f"{name}.{text}"


def field_of(name: str, space: spaces.Space[Any]) -> Field:
    """The field of a numeric space."""
    low: ArrayLike = 0
    high: ArrayLike = 1
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, int(space.start) + int(space.n) - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + (space.nvec - 1)
    ends = np.array([np.ravel(low), np.ravel(high)], np.float64)
    if (ends == ends[:, :1]).all():
        ends = ends[:, :1]
    dtype = "float32" if space.dtype == np.float16 else np.dtype(space.dtype).name
    lows, highs = ends.tolist()
    return Field(name, dtype, tuple(map(int, space.shape or ())), tuple(lows), tuple(highs))


class Table:
    """Puts the fields of several agents side by side, and pads those that are shorter."""

    def __init__(self, of_agents: Sequence[Sequence[Field]]) -> None:
        keys = list(dict.fromkeys(_key(field) for fields in of_agents for field in fields))
        names = [name for name, _ in keys]
        self.fields: list[Field] = []
        #: For each field, its place among the fields of each agent.
        self.places: list[list[int | None]] = []
        self._of_agents = of_agents
        for name, dtype in keys:
            places = [_place(fields, (name, dtype)) for fields in of_agents]
            own = [
                None if place is None else fields[place]
                for fields, place in zip(of_agents, places, strict=True)
            ]
            unique_name = name if names.count(name) == 1 else f"{name}.{dtype}"
            self.fields.append(_join(unique_name, dtype, own))
            self.places.append(places)
        self._widths = [field.byte_count for field in self.fields]

    def pack(self, of_agents: Sequence[Rows | None]) -> Rows:
        """Joins the rows of all agents. One that has none gets zeros."""
        packed = []
        for places, width in zip(self.places, self._widths, strict=True):
            pairs = zip(of_agents, places, strict=True)
            own = [b"" if rows is None or place is None else rows[place] for rows, place in pairs]
            packed.append(b"".join([row.ljust(width, b"\0") for row in own]))
        return packed

    def unpack(self, packed: Rows, agent: int) -> Iterator[bytes]:
        """One agent's rows, each of which may have padding at its end."""
        rows = [b""] * len(self._of_agents[agent])
        for row, places, width in zip(packed, self.places, self._widths, strict=True):
            place = places[agent]
            if place is not None:
                rows[place] = row[agent * width : (agent + 1) * width]
        return iter(rows)


def _key(field: Field) -> tuple[str, str]:
    return field.name, field.dtype


def _place(fields: Sequence[Field], key: tuple[str, str]) -> int | None:
    return next((place for place, field in enumerate(fields) if _key(field) == key), None)


def _join(name: str, dtype: str, of_agents: list[Field | None]) -> Field:
    present = [field for field in of_agents if field is not None]
    first = present[0]
    if all(field == first for field in of_agents):
        return first
    size = max(field.size for field in present)
    ranges: list[tuple[float, float]] = []
    for field in of_agents:
        own = field.ranges() if field else []
        ranges += own + [(0.0, 0.0)] * (size - len(own))
    lows, highs = zip(*ranges, strict=True)
    is_one_shape = all(field.shape == first.shape for field in present)
    return Field(name, dtype, first.shape if is_one_shape else (size,), lows, highs)
