"""Watches the calls of an env or a generator for one kind of fault, in a run of its own."""

from collections.abc import Callable
from typing import Any

Call = Callable[..., Any]

#: So many first calls of an instance are looked at closely, and then one in every so many.
_FIRST_CALLS = 8
_LATER_CALLS = 64


class Watch:
    """Watches one instance for nothing."""

    def around(self, watched: Any, method: str, call: Call) -> Call:
        """Gives what is to be called in place of `call`."""
        return call


class CostlyWatch(Watch):
    """Looks at an env after its first calls, and then now and again."""

    def __init__(self) -> None:
        self._calls = 0

    def look(self, watched: Any) -> None:
        """Looks at the env."""
        raise NotImplementedError

    def around(self, watched: Any, method: str, call: Call) -> Call:
        """Gives what is to be called in place of `call`."""

        def call_and_look(*arguments: Any, **keywords: Any) -> Any:
            result = call(*arguments, **keywords)
            self._calls += 1
            if self._calls <= _FIRST_CALLS or self._calls % _LATER_CALLS == 0:
                self.look(watched)
            return result

        return call_and_look
