"""Makes actions of the kit's rows, and reads the masks that say which are legal."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from .blame import show
from .fields import MAX_LEAVES, Field, Rows, field_of, is_numeric, name_of_part, parts_of

#: An end beyond this stands for none.
_LARGEST_END = 1e15
#: How far from 0, or from its other end, an action with no end is drawn.
_OPEN_REACH = 4.0


class MaskError(Exception):
    """A mask does not fit its action."""


class Writer(Protocol):
    """Makes the values of one action space."""

    fields: list[Field]

    def write(self, rows: Iterator[bytes]) -> Any:
        """A new action, which takes a row for each field."""

    def numbers(self, action: Any) -> list[list[float]]:
        """The numbers of each field that give this action."""

    def flags(self, mask: Any) -> Rows:
        """For each field, a flag for each value of each element. None allows them all."""


def writer_of(space: spaces.Space[Any]) -> Writer:
    """The writer of an action space."""
    writer = _writer("action", space)
    return writer if 0 < len(writer.fields) <= MAX_LEAVES else Sampler("action", space)


def _writer(name: str, space: spaces.Space[Any]) -> Writer:
    parts = parts_of(space)
    if parts is not None:
        return _Container(name, space, parts)
    return _Numbers(name, space) if is_numeric(space) else Sampler(name, space)


def _drawable(field: Field) -> Field:
    """The field with an end in place of each that it lacks."""
    lows, highs = np.array(field.lows), np.array(field.highs)
    has_low, has_high = lows > -_LARGEST_END, highs < _LARGEST_END
    new_lows = np.where(has_low, lows, np.minimum(highs, 0) - _OPEN_REACH)
    new_highs = np.where(has_high, highs, np.maximum(lows, 0) + _OPEN_REACH)
    return dataclasses.replace(
        field, lows=tuple(new_lows.tolist()), highs=tuple(new_highs.tolist())
    )


class _Numbers:
    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        field = _drawable(field_of(name, space))
        self.fields = [field]
        self._space = space
        self._dtype = np.dtype(field.dtype)
        self._size = field.size
        self._is_scalar = isinstance(space, spaces.Discrete)

    def write(self, rows: Iterator[bytes]) -> Any:
        numbers = np.frombuffer(next(rows), self._dtype, self._size)
        if self._is_scalar:
            return numbers[0]
        return numbers.astype(self._space.dtype).reshape(self.fields[0].shape)

    def numbers(self, action: Any) -> list[list[float]]:
        numbers = np.asarray(action, np.float64).ravel()
        lows, highs = np.array(self.fields[0].ranges()).T
        # A Box is clipped, as trainers do.
        may_be_outside = isinstance(self._space, spaces.Box)
        fits = numbers.size == self._size and (
            may_be_outside or ((lows <= numbers) & (numbers <= highs)).all()
        )
        if not fits:
            raise ValueError(f"it chose {show(action)}, which is not in {show(self._space)}")
        return [numbers.tolist()]

    def flags(self, mask: Any) -> Rows:
        if isinstance(self._space, spaces.Box):
            return [b""]
        count = sum(int(high - low) + 1 for low, high in self.fields[0].ranges())
        if mask is None:
            return [b"\1" * count]
        flags = np.array(list(_flattened(mask)))
        if isinstance(self._space, spaces.MultiBinary):
            # There 0 and 1 force that value, and 2 allows both.
            flags = np.stack([flags != 1, flags != 0], axis=-1)
        if flags.size != count:
            raise MaskError(f"the mask is {show(mask)}, which does not fit {show(self._space)}")
        return [flags.astype(bool).tobytes()]


def _flattened(mask: Any) -> Iterator[Any]:
    """The numbers of a mask, which may be a tuple of arrays with different lengths."""
    if isinstance(mask, tuple | list) or getattr(mask, "dtype", None) == np.object_:
        for part in mask:
            yield from _flattened(part)
    else:
        yield from np.ravel(mask).tolist()


class Sampler:
    """Makes a value with no fixed size, such as a text. The kit chooses only its seed."""

    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        self.fields = [seed_field(name)]
        self._space = copy.deepcopy(space)

    def write(self, rows: Iterator[bytes]) -> Any:
        """A new action, which takes a row for each field."""
        self._space.seed(int.from_bytes(next(rows)[:4], "little"))
        return self._space.sample()

    def numbers(self, action: Any) -> list[list[float]]:
        """Raises, since no number leads to a given action."""
        raise TypeError(f"a policy cannot choose {show(action)} of {show(self._space)}")

    def flags(self, mask: Any) -> Rows:
        """No flags."""
        return [b""]


def seed_field(name: str) -> Field:
    """The field of an action that is drawn from its space with a seed."""
    return Field(f"{name}.seed", "uint32", (), (0,), (2**31 - 1,))


class _Container:
    def __init__(
        self, name: str, space: spaces.Space[Any], parts: dict[Any, spaces.Space[Any]]
    ) -> None:
        self._is_dict = isinstance(space, spaces.Dict)
        self._parts = {key: _writer(name_of_part(name, key), part) for key, part in parts.items()}
        self.fields = [field for part in self._parts.values() for field in part.fields]

    def write(self, rows: Iterator[bytes]) -> Any:
        values = {key: part.write(rows) for key, part in self._parts.items()}
        return values if self._is_dict else tuple(values.values())

    def numbers(self, action: Any) -> list[list[float]]:
        return [row for key, part in self._parts.items() for row in part.numbers(action[key])]

    def flags(self, mask: Any) -> Rows:
        # A mask that is not laid out as the space is has a meaning that only its env knows.
        if isinstance(mask, tuple | list) and len(mask) == len(self._parts):
            mask = dict(zip(self._parts, mask, strict=True))
        masks = mask if isinstance(mask, dict) else {}
        return [row for key, part in self._parts.items() for row in part.flags(masks.get(key))]
