"""Finds an entry of the info that is left to chance."""

import re
from typing import Any

from .player import Player
from .values import differences, frozen

#: An entry with such a word in its key is taken for a reading of the clock.
_OF_THE_CLOCK = re.compile(
    r"(^|[^a-z])(t|dt|ms|ns|fps|sps|secs?)($|[^a-z])|time|elapsed|duration|second|latency|clock",
    re.IGNORECASE,
)

#: The rows and the info of each call.
Trace = list[tuple[list[bytes], Any]]


def trace(player: Player, seed: int, steps: int) -> Trace:
    """Plays the start of an episode."""
    calls = [(player.reset(seed), frozen(player.last_step().info))]
    while len(calls) <= steps and not player.is_over:
        rows = player.take_routine_step(len(calls))
        calls.append((rows, frozen(player.last_step().info)))
    return calls


def chance_entry(first: Trace, again: Trace, of_another: Trace) -> str | None:
    """The name of an entry that differs both in a used instance and in another one.

    A count of episodes differs only in the first, and an id of the instance only in the second.
    """
    for calls in zip(first, again, of_another, strict=False):
        rows, infos = zip(*calls, strict=True)
        # That is for the checks of determinism to report.
        if not rows[0] == rows[1] == rows[2]:
            return None
        paths = set(differences(infos[0], infos[1])) & set(differences(infos[0], infos[2]))
        for path in sorted(paths):
            if not any(map(_OF_THE_CLOCK.search, path)):
                return ".".join(("info", *path))
    return None
