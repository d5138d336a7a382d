"""Plays a `pettingzoo.ParallelEnv`."""

import zlib
from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from . import wrappers
from .actions import Sampler, writer_of
from .blame import BreachError, Complaint, show
from .fields import Rows
from .observations import Digest, Reader, reader_of
from .player import MASK_KEY, Layout, Player, require_kind, require_space
from .seats import Seats
from .watches import Watch

_DIGESTS = spaces.Discrete(2**32)


def _spaces_of(env: Any, agent: Any) -> list[spaces.Space[Any]]:
    names = ("observation_space", "action_space")
    return [require_space(env, getattr(env, name)(agent), f"{name}({agent!r})") for name in names]


def _require_parallel(env: Any) -> None:
    from pettingzoo import AECEnv, ParallelEnv

    if isinstance(env, AECEnv):
        raise BreachError("it made an `AECEnv`: make its `parallel_env` instead", None)
    require_kind(env, ParallelEnv, "pettingzoo.ParallelEnv")


class _AgentsPlayer(Player):
    """Holds the dicts of each step to the agents that are there."""

    def __init__(self, env: Any, layout: Layout, watch: Watch) -> None:
        super().__init__(env, layout, watch)
        #: The agents that are to act.
        self._living: list[Any] = []
        self._ended: set[Any] = set()
        self._about_the_ended: Complaint | None = None

    def _start(self, seed: int | None) -> tuple[Any, ...]:
        result = self._call_reset(seed)
        self._living = list(self.env.agents)
        self._ended = set()
        self._about_the_ended = None
        if not self._living:
            raise BreachError("after a reset, it has no agents", self._site())
        self._require_entries(self._living, ("observation", "info"), result)
        self._require_same_spaces(self._living)
        return result

    def _advance(self, actions: dict[Any, Any]) -> tuple[tuple[Any, ...], dict[Any, list[bool]]]:
        """Takes a step. Gives its result, and the two flags of each agent that had a part in it."""
        try:
            result = self._call_step(actions)
        except KeyError as error:
            # The env may have looked for the action of an agent that it should have let go.
            complaint = self._about_the_ended
            if complaint is None:
                raise
            message = f"{complaint.message}, and `step` then raised {error!r}"
            raise BreachError(message, complaint.site) from error
        listed = list(self.env.agents)
        for agent in self._ended.intersection(listed):
            self.complain("env.agents", f"agent {agent!r} has ended, but is back in `agents`")
        new = [agent for agent in listed if agent not in self._living and agent not in self._ended]
        present = self._living + new
        self._require_entries(present, self.STEP_PARTS, result)
        self._require_same_spaces(new)

        flags = {}
        for agent in present:
            terminated = self._flag("terminated", result[2].get(agent, False))
            truncated = self._flag("truncated", result[3].get(agent, False))
            if (terminated or truncated) and agent in listed:
                self.complain("env.agents", f"agent {agent!r} has ended, but is still in `agents`")
                self._about_the_ended = self.complaints["env.agents"]
            elif not (terminated or truncated or agent in listed):
                self.complain("env.agents", f"agent {agent!r} leaves with no flag to end it")
                truncated = True
            flags[agent] = [terminated, truncated]
        self._ended.update(agent for agent in present if any(flags[agent]))
        self._living = [agent for agent in present if not any(flags[agent])]
        self.is_over = not self._living
        return result, flags

    def _require_entries(
        self, agents: list[Any], names: Sequence[str], result: tuple[Any, ...]
    ) -> None:
        for name, values in zip(names, result, strict=True):
            if not isinstance(values, dict):
                raise BreachError(f"`{name}` is {show(values)}, and not a dict", self._site())
            for agent in agents:
                if agent not in values:
                    self.complain("env.agents", f"agent {agent!r} is given no `{name}`")
        for agent in agents:
            info = result[-1].get(agent, {})
            if not isinstance(info, dict):
                self.complain("env.api", f"the info of {agent!r} is {show(info)}, and not a dict")

    def _require_same_spaces(self, agents: list[Any]) -> None:
        for name in ("observation_space", "action_space"):
            space_of = getattr(self.env, name)
            for agent in agents:
                if space_of(agent) is not space_of(agent):
                    message = f"`{name}` makes a new space at each call, so none can be seeded"
                    self.complain("env.api", message, wrappers.site_of_method(self.env, name))

    def _read(self, agent: Any, reader: Reader, observation: Any) -> Rows:
        rows: Rows = []

        def misfit(name: str, fault: str) -> None:
            self.complain("env.spaces", f"for agent {agent!r}, `{name}` {fault}", channel=name)

        reader.read(observation, rows, misfit)
        return rows


def _mask_in(infos: dict[Any, Any], agent: Any) -> Any:
    info = infos.get(agent)
    return info.get(MASK_KEY) if isinstance(info, dict) else None


class ParallelPlayer(_AgentsPlayer):
    """An env that lists its `possible_agents`, each of which has rows of its own."""

    def __init__(self, env: Any, layout: Layout, watch: Watch) -> None:
        super().__init__(env, layout, watch)
        self._agents = list(env.possible_agents)
        self._places = {agent: place for place, agent in enumerate(self._agents)}

    @classmethod
    def layout_of(cls, env: Any) -> Layout:
        """Reads the spaces of an env, and raises if it is not of this kind."""
        _require_parallel(env)
        found = [_spaces_of(env, agent) for agent in env.possible_agents]
        readers = [reader_of(observations) for observations, _ in found]
        writers = [writer_of(actions) for _, actions in found]
        names = [f"agent {agent!r}" for agent in env.possible_agents]
        return Layout(Seats(readers, writers), names, has_alive=True)

    def reset(self, seed: int | None) -> Rows:
        """Starts an episode. With no seed, the env's generator goes on."""
        observations, infos = self._start(seed)
        count = len(self._agents)
        rows = self._observe(self._living, observations, infos)
        return [*rows, bytes(4 * count), bytes(count), bytes(count), self._alive_row()]

    def step(self, actions: Rows) -> Rows:
        """Takes one step."""
        seats = self.layout.seats
        of_agents = {}
        for agent in self._living:
            place = self._places[agent]
            of_agents[agent] = seats.writers[place].write(seats.actions.unpack(actions, place))
        (observations, rewards, _, _, infos), flags = self._advance(of_agents)
        rows = self._observe(list(flags), observations, infos)
        earned = [rewards.get(agent, 0) if agent in flags else 0 for agent in self._agents]
        rows.append(b"".join([self._reward_row(reward) for reward in earned]))
        for flag in range(2):
            rows.append(bytes([agent in flags and flags[agent][flag] for agent in self._agents]))
        rows.append(self._alive_row())
        return rows

    def split_action(self, action: Any) -> Sequence[Any]:
        """Each agent's part of an action as `step` takes it."""
        return [action.get(agent) for agent in self._agents]

    def _alive_row(self) -> bytes:
        return bytes([agent in self._living for agent in self._agents])

    def _observe(self, agents: list[Any], observations: dict[Any, Any], infos: Any) -> Rows:
        if list(self.env.possible_agents) != self._agents:
            self.complain("env.agents", "`possible_agents` has changed")
        seats = self.layout.seats
        of_agents: list[Rows | None] = [None] * len(self._agents)
        self.legal = [None] * len(self._agents)
        for agent in agents:
            place = self._places.get(agent)
            if place is None:
                raise BreachError(f"agent {agent!r} is not in `possible_agents`", self._site())
            if agent not in observations:
                continue
            of_agents[place] = self._read(agent, seats.readers[place], observations[agent])
            if agent in self._living:
                self._read_mask(place, observations[agent], _mask_in(infos, agent))
        if self.has_seen_mask:
            self._let_others_wait()
        return seats.observations.pack(of_agents) + self._mask_rows()

    def _let_others_wait(self) -> None:
        """In a game of turns, an agent with no legal action takes its first, as `sample` has it."""
        places = [self._places[agent] for agent in self._living]
        stuck = [place for place in places if not any(b"".join(self.legal[place] or [b"\1"]))]
        if len(stuck) == len(places):
            return
        for place in stuck:
            self.legal[place] = self.layout.seats.only_first(place)


class CrowdPlayer(_AgentsPlayer):
    """An env with no `possible_agents`. To the kit, all its agents together are one."""

    @classmethod
    def layout_of(cls, env: Any) -> Layout:
        """Reads the spaces of an env, and raises if it is not of this kind."""
        _require_parallel(env)
        return Layout(Seats([reader_of(_DIGESTS)], [Sampler("action", _DIGESTS)]), ["the agents"])

    def reset(self, seed: int | None) -> Rows:
        """Starts an episode. With no seed, the env's generator goes on."""
        observations, _ = self._start(seed)
        return [self._digest(self._living, observations), bytes(4), b"\0", b"\0"]

    def step(self, actions: Rows) -> Rows:
        """Takes one step."""
        seed = int.from_bytes(actions[0], "little")
        drawn = {agent: self._draw(agent, seed + place) for place, agent in enumerate(self._living)}
        (observations, rewards, *_), flags = self._advance(drawn)
        earned = b"".join([self._reward_row(rewards.get(agent, 0)) for agent in flags])
        is_truncated = self.is_over and any(truncated for _, truncated in flags.values())
        return [
            self._digest(list(flags), observations),
            self._reward_row(sum(memoryview(earned).cast("f"))),
            bytes([self.is_over and not is_truncated]),
            bytes([is_truncated]),
        ]

    def split_action(self, action: Any) -> Sequence[Any]:
        """Each agent's part of an action as `step` takes it."""
        return [action]

    def _draw(self, agent: Any, seed: int) -> Any:
        observation = self._result[0].get(agent)
        mask = _mask_in(self._result[-1], agent)
        if isinstance(observation, dict):
            mask = observation.get(MASK_KEY, mask)
        space = self.env.action_space(agent)
        space.seed(seed)
        return space.sample() if mask is None else space.sample(mask)

    def _digest(self, agents: list[Any], observations: dict[Any, Any]) -> bytes:
        digest = 0
        for agent in filter(observations.__contains__, agents):
            reader = Digest("observation", _spaces_of(self.env, agent)[0])
            digest = zlib.crc32(self._read(agent, reader, observations[agent])[0], digest)
        return digest.to_bytes(8, "little")
