"""Copies a value of any kind into plain containers, so that it can be kept and compared."""

import dataclasses
import enum
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_DEPTH = 100
_SCALARS = (bool, int, float, str, bytes, type(None))


def as_array(value: Any) -> NDArray[Any] | None:
    """An array of NumPy, PyTorch, JAX or Warp as one of NumPy's. Anything else gives None."""
    if isinstance(value, np.ndarray):
        return value
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        # NumPy has no type for some of PyTorch's narrow floats.
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return np.asarray((tensor.float() if is_narrow else tensor).numpy())
    if hasattr(value, "numpy"):
        return np.asarray(value.numpy())
    return np.asarray(value) if hasattr(value, "__array__") else None


@dataclasses.dataclass(frozen=True)
class Copier:
    """Copies containers, and leaves arrays and other objects to its two functions."""

    copy_array: Callable[[NDArray[Any]], Any]
    copy_other: Callable[[Any], Any]

    def copy(self, value: Any, depth: int = 0) -> Any:
        """A copy of `value` that is made of dicts, lists and scalars."""
        if type(value) in _SCALARS:
            return value
        if depth > _MAX_DEPTH:
            raise TypeError(f"it holds itself, or is nested more than {_MAX_DEPTH} deep")
        depth += 1
        if isinstance(value, enum.Enum):
            return value.name
        if isinstance(value, complex | np.complexfloating):
            return [float(value.real), float(value.imag)]
        if isinstance(value, np.generic):
            return self.copy(value.item(), depth)
        if isinstance(value, Mapping):
            return {_key(key): self.copy(item, depth) for key, item in value.items()}
        if isinstance(value, set | frozenset):
            return sorted((self.copy(item, depth) for item in value), key=repr)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self.copy(value._asdict(), depth)
        if isinstance(value, list | tuple | range):
            return [self.copy(item, depth) for item in value]
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value)]
            return self.copy({name: getattr(value, name) for name in names}, depth)
        array = as_array(value)
        if array is None:
            return self.copy_other(value)
        if array.dtype.kind in "biuf":
            return self.copy_array(array)
        return self.copy(array.tolist(), depth)


def _key(key: object) -> str:
    return str(key.name if isinstance(key, enum.Enum) else key)


def _refuse(value: object) -> None:
    raise TypeError(
        f"it holds a `{type(value).__name__}`: return arrays, numbers and text, in any "
        "dicts, lists, tuples, sets and dataclasses"
    )


def _array_as_bytes(array: NDArray[Any]) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


#: Copies the result of a generator, with each array as lists of numbers.
plain = Copier(np.ndarray.tolist, _refuse).copy
#: Copies what an env gives. Of an object that is no data, it keeps only the name of the type.
frozen = Copier(_array_as_bytes, lambda value: type(value).__name__).copy


def differences(one: Any, other: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each place in which two frozen values differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in sorted(one.keys() | other.keys()):
            yield from differences(one.get(key, ...), other.get(key, ...), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(pair[0], pair[1], (*path, str(index)))
    # NaN is not equal to itself, but its text is.
    elif one != other and repr(one) != repr(other):
        yield path
