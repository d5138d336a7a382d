"""Watches the random generators that all of a process shares."""

import random
import sys
from types import FrameType
from typing import Any

import numpy as np

from .blame import Site, likeliest
from .watches import Call, Watch


def seed_all(seed: int) -> None:
    """Makes even a failure that comes from these generators the same in each run."""
    random.seed(seed)
    np.random.seed(seed)


def _states() -> dict[str, Any]:
    numpy_state: Any = np.random.get_state(legacy=False)
    states = {
        "random": random.getstate(),
        "np.random": (_bytes_of(numpy_state.pop("state")), numpy_state),
    }
    if "torch" in sys.modules:
        states["torch"] = sys.modules["torch"].get_rng_state().numpy().tobytes()
    return states


def _bytes_of(state: dict[str, Any]) -> list[Any]:
    return [part.tobytes() if isinstance(part, np.ndarray) else part for part in state.values()]


def _changed(before: dict[str, Any]) -> str | None:
    now = _states()
    return next((name for name, state in before.items() if now[name] != state), None)


class GlobalsWatch(Watch):
    """Compares their states before and after each call."""

    def around(self, watched: Any, method: str, call: Call) -> Call:
        """Gives what is to be called in place of `call`."""

        def call_and_compare(*arguments: Any, **keywords: Any) -> Any:
            # Code that seeds them as the last call did would otherwise seem to change nothing.
            random.random()
            np.random.random()
            before = _states()
            result, site = self._call(before, lambda: call(*arguments, **keywords))
            name = _changed(before)
            if name:
                message = f"`{method}` seeds the global generator of `{name}`, or draws from it"
                watched.complain("process.state", message, site)
            return result

        return call_and_compare

    def _call(self, before: dict[str, Any], call: Call) -> tuple[Any, Site | None]:
        return call(), None


class GlobalsTracer(GlobalsWatch):
    """Also compares them after each line, which is slow, to find the one that changes them."""

    def _call(self, before: dict[str, Any], call: Call) -> tuple[Any, Site | None]:
        culprits: list[Site] = []
        last_stack: list[Site] = []

        def trace(frame: FrameType, event: str, argument: Any) -> Any:
            if _changed(before):
                culprits.extend(last_stack)
                sys.settrace(None)
                return None
            last_stack.clear()
            caller = frame.f_back if event == "return" else frame
            while caller:
                last_stack.append(Site(caller.f_code.co_filename, caller.f_lineno))
                caller = caller.f_back
            return trace

        sys.settrace(trace)
        try:
            result = call()
        finally:
            sys.settrace(None)
        # The command that started the worker is at the bottom of each stack.
        return result, likeliest(site for site in culprits if site.file != "<string>")
