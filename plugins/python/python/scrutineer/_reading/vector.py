"""Plays a `gymnasium.vector.VectorEnv`. To the kit, each sub-env is an agent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from . import wrappers
from .actions import writer_of
from .blame import BreachError, show
from .fields import Rows
from .observations import reader_of
from .player import MASK_KEY, Layout, Player, require_kind, require_space
from .seats import Seats
from .watches import Watch

_SPACES = ("single_observation_space", "single_action_space", "observation_space", "action_space")


def _mode_of(env: Any) -> AutoresetMode:
    return AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


class VectorPlayer(Player):
    """One vector of envs."""

    def __init__(self, env: Any, layout: Layout, watch: Watch) -> None:
        super().__init__(env, layout, watch)
        self._count = len(layout.agent_names)
        self._mode = _mode_of(env)
        self._ended: NDArray[np.bool_] = np.zeros(self._count, bool)

    @classmethod
    def layout_of(cls, env: Any) -> Layout:
        """Reads the spaces of an env, and raises if it is not of this kind."""
        require_kind(env, VectorEnv, "gymnasium.vector.VectorEnv")
        found = [require_space(env, getattr(env, name, None), name) for name in _SPACES]
        count = int(env.num_envs)
        seats = Seats([reader_of(found[0])] * count, [writer_of(found[1])] * count)
        # Where the caller must reset, this player does so in the step of the end.
        has_finals = _mode_of(env) is not AutoresetMode.NEXT_STEP
        names = [f"sub-env {index}" for index in range(count)]
        return Layout(seats, names, resets_itself=True, has_finals=has_finals)

    def reset(self, seed: int | None) -> Rows:
        """Starts an episode. With no seed, the env's generator goes on."""
        batch, info = self._call_reset(seed)
        self._ended = np.zeros(self._count, bool)
        observations = self._observe(batch, info, ~self._ended)
        flags = self._ended.tobytes()
        return [
            *self._rows(observations, [None] * self._count),
            bytes(4 * self._count),
            flags,
            flags,
        ]

    def step(self, actions: Rows) -> Rows:
        """Takes one step."""
        batch, rewards, terminated, truncated, info = self._call_step(self._batch_of(actions))
        observations = self._observe(batch, info, np.ones(self._count, bool))
        rewards = self._column("the rewards", rewards, "iuf").astype(np.float32)
        terminated = self._column("`terminated`", terminated, "b").astype(bool)
        truncated = self._column("`truncated`", truncated, "b").astype(bool)
        ended_before, self._ended = self._ended, terminated | truncated

        finals: list[Rows | None] = [None] * self._count
        if self._mode is AutoresetMode.NEXT_STEP:
            self._require_fresh(ended_before, rewards)
        elif self._mode is AutoresetMode.SAME_STEP:
            finals = self._final_observations(info)
        elif self._ended.any():
            finals = list(observations)
            observations = self._reset_the_ended(observations)
        rows = self._rows(observations, finals)
        return [*rows, rewards.tobytes(), terminated.tobytes(), truncated.tobytes()]

    def split_action(self, action: Any) -> Sequence[Any]:
        """Each agent's part of an action as `step` takes it."""
        return list(iterate(self.env.action_space, action))

    def _batch_of(self, actions: Rows) -> Any:
        seats = self.layout.seats
        space = self.env.single_action_space
        write = seats.writers[0].write
        each = [write(seats.actions.unpack(actions, index)) for index in range(self._count)]
        batch: Any = create_empty_array(space, self._count)
        return concatenate(space, each, batch)

    def _rows(self, observations: list[Rows], finals: list[Rows | None]) -> Rows:
        table = self.layout.seats.observations
        rows = table.pack(observations)
        if self.layout.has_finals:
            rows = [row for pair in zip(rows, table.pack(finals), strict=True) for row in pair]
        return rows + self._mask_rows()

    def _read(self, observation: Any, what: str) -> Rows:
        rows: Rows = []

        def misfit(name: str, fault: str) -> None:
            self.complain("env.spaces", f"in {what}, `{name}` {fault}", channel=name)

        self.layout.seats.readers[0].read(observation, rows, misfit)
        return rows

    def _observe(self, batch: Any, info: dict[str, Any], new: NDArray[np.bool_]) -> list[Rows]:
        """Reads each sub-env's observation, and the masks of those that have a `new` one."""
        try:
            each = list(iterate(self.env.observation_space, batch))
        except (TypeError, KeyError, IndexError, ValueError):
            each = []
        if len(each) != self._count:
            message = f"the observations are {show(batch)}, and not a batch of {self._count}"
            raise BreachError(message, wrappers.site_of_method(self.env, "step"))
        self._require_marked(info)
        for index in np.flatnonzero(new).tolist():
            self._read_mask(index, each[index], _entry(info, MASK_KEY, index))
        names = self.layout.agent_names
        return [self._read(value, name) for value, name in zip(each, names, strict=True)]

    def _column(self, name: str, values: Any, kinds: str) -> NDArray[Any]:
        """An array with one value for each sub-env, whose type must be of one of these kinds."""
        array = np.asarray(values)
        if array.shape != (self._count,) or array.dtype.kind not in kinds:
            wanted = "bools" if kinds == "b" else "numbers"
            self.complain("env.api", f"{name} are {show(array)}, and not {self._count} {wanted}")
        if array.size != self._count or array.dtype.kind not in "biuf":
            return np.zeros(self._count)
        return array.reshape(self._count)

    def _require_marked(self, info: dict[str, Any]) -> None:
        for key, value in info.items():
            marks = info.get(f"_{key}")
            if isinstance(value, dict):
                self._require_marked(value)
            if marks is not None and np.shape(marks) != (self._count,):
                message = f"`_{key}` of the info is {show(marks)}, and not {self._count} bools"
                self.complain("env.api", message)

    def _require_fresh(self, restarted: NDArray[np.bool_], rewards: NDArray[Any]) -> None:
        if not restarted.any():
            return
        # A wrapper may well change that reward with all the others.
        if self.env is self.env.unwrapped:
            for index in np.flatnonzero(restarted & (rewards != 0)):
                message = f"sub-env {index} is rewarded in the step that should only reset it"
                self.complain("env.episodes", message)
        for index in np.flatnonzero(restarted & self._ended):
            message = f"sub-env {index} ends again in the step that should only reset it"
            self.complain("env.episodes", message)

    def _final_observations(self, info: dict[str, Any]) -> list[Rows | None]:
        finals: list[Rows | None] = [None] * self._count
        for index, name in enumerate(self.layout.agent_names):
            final = _entry(info, "final_obs", index)
            fault = None
            if not self._ended[index]:
                fault = None if final is None else "has not ended, but has a `final_obs`"
            elif final is None:
                fault = "has ended, but the info has no `final_obs` for it"
            else:
                finals[index] = self._read(final, f"the `final_obs` of {name}")
                if "_final_obs" not in info or "final_info" not in info:
                    fault = "has ended, but the info lacks `_final_obs` or `final_info`"
            if fault:
                self.complain("env.final_observation", f"{name} {fault}")
        return finals

    def _reset_the_ended(self, before: list[Rows]) -> list[Rows]:
        of_step = self._result
        batch, info = self._call_reset(None, options={"reset_mask": self._ended.copy()})
        after = self._observe(batch, info, self._ended)
        for index in np.flatnonzero(~self._ended):
            if after[index] != before[index]:
                message = (
                    f"sub-env {index} was not in the `reset_mask`, but its observation changed"
                )
                self.complain("env.episodes", message)
        self._result = of_step
        return after


def _entry(info: dict[str, Any], key: str, index: int) -> Any:
    """One sub-env's value in a batched info, or None if it has none."""
    values = info.get(key)
    marks = info.get(f"_{key}")
    if values is None or (marks is not None and not np.any(np.ravel(marks)[index : index + 1])):
        return None
    if isinstance(values, dict):
        return {part: _entry(values, part, index) for part in values if not part.startswith("_")}
    return values[index] if index < len(values) else None
