"""Plays a `gymnasium.Env`."""

from collections.abc import Sequence
from typing import Any

import gymnasium

from .actions import writer_of
from .fields import Rows
from .observations import reader_of
from .player import MASK_KEY, Layout, Player, require_kind, require_space
from .seats import Seats
from .watches import Watch


class EnvPlayer(Player):
    """One `gymnasium.Env`."""

    forbids_sharing = True

    def __init__(self, env: Any, layout: Layout, watch: Watch) -> None:
        super().__init__(env, layout, watch)
        self._read = layout.seats.readers[0].read
        self._write = layout.seats.writers[0].write
        self._looks_for_mask = True

    @classmethod
    def layout_of(cls, env: Any) -> Layout:
        """Reads the spaces of an env, and raises if it is not of this kind."""
        require_kind(env, gymnasium.Env, "gymnasium.Env")
        observations, actions = (
            require_space(env, getattr(env, name, None), name)
            for name in ("observation_space", "action_space")
        )
        return Layout(Seats([reader_of(observations)], [writer_of(actions)]), ["the agent"])

    def reset(self, seed: int | None) -> Rows:
        """Starts an episode. With no seed, the env's generator goes on."""
        observation, info = self._call_reset(seed)
        self._looks_for_mask = self._method_of_mask() is not None
        return [*self._observe(observation, info), bytes(4), b"\0", b"\0"]

    def step(self, actions: Rows) -> Rows:
        """Takes one step."""
        action = self._write(iter(actions))
        observation, reward, terminated, truncated, info = self._call_step(action)
        rows = self._observe(observation, info)
        if type(terminated) is not bool:
            terminated = self._flag("terminated", terminated)
        if type(truncated) is not bool:
            truncated = self._flag("truncated", truncated)
        self.is_over = terminated or truncated
        rows.append(self._reward_row(reward))
        rows.append(b"\1" if terminated else b"\0")
        rows.append(b"\1" if truncated else b"\0")
        return rows

    def split_action(self, action: Any) -> Sequence[Any]:
        """Each agent's part of an action as `step` takes it."""
        return [action]

    def _observe(self, observation: Any, info: dict[str, Any]) -> Rows:
        rows: Rows = []
        self._read(observation, rows, self._misfit)
        mask = info.get(MASK_KEY)
        if mask is None and self._looks_for_mask:
            mask = self._method_of_mask()()
        if mask is not None or self.has_seen_mask or type(observation) is dict:
            self._read_mask(0, observation, mask)
        if self.layout.masked:
            rows += self._mask_rows()
        return rows

    def _method_of_mask(self) -> Any:
        """The method by which Stable-Baselines3 asks for a mask, if the env has it."""
        if not self.env.has_wrapper_attr("action_masks"):
            return None
        method = self.env.get_wrapper_attr("action_masks")
        return method if callable(method) else None
