"""The spaces of all agents of an env, or of all sub-envs of a vector."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .actions import Writer
from .fields import Rows, Table
from .observations import Reader

#: Its multiples spread evenly from 0 to 1.
_GOLDEN_RATIO = 0.6180339887


class Seats:
    """A reader and a writer for each agent, with the fields that they have together."""

    def __init__(self, readers: Sequence[Reader], writers: Sequence[Writer]) -> None:
        self.readers = readers
        self.writers = writers
        self.observations = Table([reader.fields for reader in readers])
        self.actions = Table([writer.fields for writer in writers])

    def masks(self, of_agents: Sequence[Rows | None]) -> Rows:
        """The mask of each action, from the flags of each agent. One with none may do anything."""
        masks = []
        for field, places in zip(self.actions.fields, self.actions.places, strict=True):
            mask = b""
            for writer, flags, place in zip(self.writers, of_agents, places, strict=True):
                padding = field.size
                if place is not None:
                    mask += (flags or writer.flags(None))[place]
                    padding -= writer.fields[place].size
                mask += b"\1" * padding
            masks.append(mask)
        return masks

    def only_first(self, agent: int) -> Rows:
        """The flags that leave an agent only the first value of each element."""
        writer = self.writers[agent]
        rows = []
        for field, free in zip(writer.fields, writer.flags(None), strict=True):
            ranges = field.ranges() if free else []
            rows.append(b"".join(b"\1" + bytes(int(high - low)) for low, high in ranges))
        return rows

    def maskable(self) -> list[int]:
        """The places of the actions that are discrete for every agent that has them."""
        free = [writer.flags(None) for writer in self.writers]
        return [
            action
            for action, places in enumerate(self.actions.places)
            if all(place is None or own[place] for own, place in zip(free, places, strict=True))
        ]

    def numbers(self, actions: Sequence[Any]) -> list[float]:
        """The numbers of all fields for these actions. An agent whose action is None has zeros."""
        of_agents = [
            None if action is None else writer.numbers(action)
            for writer, action in zip(self.writers, actions, strict=True)
        ]
        numbers: list[float] = []
        for field, places in zip(self.actions.fields, self.actions.places, strict=True):
            for rows, place in zip(of_agents, places, strict=True):
                own = [] if rows is None or place is None else rows[place]
                numbers += own + [0.0] * (field.size - len(own))
        return numbers

    def routine(self, step: int, flags: Sequence[Rows | None]) -> Rows:
        """Legal actions that depend on nothing but the step, and so are alike for all agents."""
        share = (step + 1) * _GOLDEN_RATIO % 1
        pairs = zip(self.writers, flags, strict=True)
        return self.actions.pack([_rows_at(share, writer, own) for writer, own in pairs])


def _rows_at(share: float, writer: Writer, flags: Rows | None) -> Rows:
    """The action that lies a share of the way through the legal values of each element."""
    rows = []
    for field, mask in zip(writer.fields, flags or writer.flags(None), strict=True):
        values = []
        for low, high in field.ranges():
            if not mask:
                values.append(low + share * (high - low))
                continue
            count = int(high - low) + 1
            legal = [value for value in range(count) if mask[value]] or [0]
            values.append(low + legal[int(share * len(legal))])
            mask = mask[count:]
        rows.append(np.array(values).astype(field.dtype).tobytes())
    return rows
