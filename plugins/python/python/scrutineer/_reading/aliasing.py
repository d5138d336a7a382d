"""Watches for results that are rewritten or shared, and for actions that are changed."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .player import Player
from .values import differences, frozen
from .watches import Call, Watch

_CHECK = "env.aliasing"
#: A result is kept for so many calls, since an env may go round a ring of buffers.
_KEPT = 32


class _Kept(NamedTuple):
    method: str
    parts: dict[str, Any]
    copy: Any


class AliasWatch(Watch):
    """Keeps results, as a trainer does."""

    def __init__(self) -> None:
        self._kept: deque[_Kept] = deque(maxlen=_KEPT)

    def around(self, watched: Any, method: str, call: Call) -> Call:
        """Gives what is to be called in place of `call`."""
        names = Player.STEP_PARTS if method == "step" else ("observation", "info")

        def call_and_compare(*action: Any, **keywords: Any) -> Any:
            given = frozen(action)
            result = call(*action, **keywords)
            if next(differences(frozen(action), given), None) is not None:
                watched.complain(_CHECK, "`step` changed the action that it was given")
            if isinstance(result, tuple) and len(result) == len(names):
                parts = dict(zip(names, result, strict=True))
                self._compare(watched, _Kept(method, parts, frozen(parts)))
            return result

        return call_and_compare

    def _compare(self, player: Player, new: _Kept) -> None:
        # Each is compared after the next call, at a reset, and before it is forgotten.
        kept = list(self._kept)
        for old in kept if new.method == "reset" else kept[:1] + kept[-1:]:
            earlier = f"an earlier `{old.method}` returned"
            for path in differences(frozen(old.parts), old.copy):
                name = ".".join(path)
                message = f"`{new.method}` rewrote the `{name}` that {earlier}"
                player.complain(_CHECK, message, channel=name)
            for part in ("observation", "info") if player.forbids_sharing else ():
                for name in _shared(part, old.parts[part], new.parts[part]):
                    message = f"`{name}` shares its memory with the one that {earlier}"
                    player.complain(_CHECK, message, channel=name)
        self._kept.append(new)


def _shared(name: str, one: Any, other: Any) -> Iterator[str]:
    """The names of the dicts and arrays that two values have in common."""
    if isinstance(one, dict) and isinstance(other, dict):
        if one is other:
            yield name
        for key in filter(other.__contains__, one):
            yield from _shared(f"{name}.{key}", one[key], other[key])
    elif isinstance(one, tuple) and isinstance(other, tuple):
        for index, pair in enumerate(zip(one, other, strict=False)):
            yield from _shared(f"{name}.{index}", *pair)
    elif _are_arrays(one, other) and np.shares_memory(one, other):
        yield name


def _are_arrays(*values: Any) -> bool:
    return all(isinstance(value, np.ndarray) for value in values)
