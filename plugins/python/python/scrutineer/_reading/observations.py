"""Reads observations into rows, and says when one is not in its space.

The kit itself holds the numbers of a row to their ranges, which is far quicker than `contains`.
"""

import zlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from .blame import show
from .fields import MAX_LEAVES, Field, Rows, field_of, is_numeric, name_of_part, parts_of
from .values import frozen

#: Is given the name of a field, and what is wrong with it.
Misfit = Callable[[str, str], None]


class Reader(Protocol):
    """Reads the values of one space."""

    fields: list[Field]

    def read(self, value: Any, rows: Rows, misfit: Misfit) -> None:
        """Appends a row for each field, even if the value does not fit."""


def reader_of(space: spaces.Space[Any]) -> Reader:
    """The reader of an observation space."""
    reader = _reader("observation", space)
    return reader if 0 < len(reader.fields) <= MAX_LEAVES else Digest("observation", space)


def _reader(name: str, space: spaces.Space[Any]) -> Reader:
    parts = parts_of(space)
    if parts is not None:
        return _Container(name, space, parts)
    return _Numbers(name, space) if is_numeric(space) else Digest(name, space)


def _outside(value: Any, space: spaces.Space[Any]) -> str:
    return f"is {show(value)}, which is not in {show(space)}"


def _blank(field: Field) -> bytes:
    """A row that is within its ranges, to stand for a value that cannot be read."""
    lows, highs = np.array(field.ranges()).T
    return bytes(np.clip(0, lows, highs).astype(field.dtype).tobytes())


class _Numbers:
    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        self.fields = [field_of(name, space)]
        self._space = space
        self._shape = self.fields[0].shape
        self._dtype = np.dtype(self.fields[0].dtype)
        self._is_same_type = self._dtype == space.dtype
        self._takes_int = isinstance(space, spaces.Discrete) and space.dtype == np.int64

    def read(self, value: Any, rows: Rows, misfit: Misfit) -> None:
        kind = type(value)
        if kind is np.ndarray and self._is_same_type:
            if value.dtype == self._dtype and value.shape == self._shape:
                rows.append(value.tobytes())
                return
        elif self._takes_int and (kind is np.int64 or (kind is int and value.bit_length() < 64)):
            rows.append(int(value).to_bytes(8, "little", signed=True))
            return
        rows.append(self._convert(value, misfit))

    def _convert(self, value: Any, misfit: Misfit) -> bytes:
        field = self.fields[0]
        if not self._space.contains(value):
            misfit(field.name, _outside(value, self._space))
        try:
            return np.asarray(value).astype(self._dtype).reshape(self._shape).tobytes()
        except (TypeError, ValueError, OverflowError):
            return _blank(field)


class Digest:
    """Reads a value with no fixed size, such as a text or a graph, as a digest of it."""

    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        self.fields = [Field(f"{name}.digest", "uint32", (), (0,), (2**32 - 1,))]
        self._name = name
        self._space = space

    def read(self, value: Any, rows: Rows, misfit: Misfit) -> None:
        """Appends the digest."""
        if not self._space.contains(value):
            misfit(self._name, _outside(value, self._space))
        rows.append(zlib.crc32(ascii(frozen(value)).encode()).to_bytes(4, "little"))


class _Container:
    def __init__(
        self, name: str, space: spaces.Space[Any], parts: dict[Any, spaces.Space[Any]]
    ) -> None:
        self._name = name
        self._is_dict = isinstance(space, spaces.Dict)
        self._parts = {key: _reader(name_of_part(name, key), part) for key, part in parts.items()}
        self.fields = [field for part in self._parts.values() for field in part.fields]

    def read(self, value: Any, rows: Rows, misfit: Misfit) -> None:
        fault = self._fault(value)
        if fault:
            misfit(self._name, fault)
            rows.extend(map(_blank, self.fields))
            return
        for key, part in self._parts.items():
            part.read(value[key], rows, misfit)

    def _fault(self, value: Any) -> str | None:
        if not self._is_dict:
            is_sequence = isinstance(value, tuple | list | np.ndarray)
            if is_sequence and len(value) == len(self._parts):
                return None
            return f"is {show(value)}, and not a tuple of {len(self._parts)}"
        if not isinstance(value, dict):
            return f"is {show(value)}, and not a dict"
        if value.keys() != self._parts.keys():
            return f"has the keys {list(value)}, but its space has {list(self._parts)}"
        return None
