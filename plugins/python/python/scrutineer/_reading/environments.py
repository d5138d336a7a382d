"""An environment as the kit is given it: a description, and a way to make players."""

import zlib
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium

from . import infos, interface, wrappers
from .aliasing import AliasWatch
from .blame import BreachError, Complaint, Site, site_of
from .global_random import GlobalsTracer, GlobalsWatch
from .parallel import CrowdPlayer, ParallelPlayer
from .player import Player
from .rendering import RenderWatch, why_not_rendered
from .single import EnvPlayer
from .vector import VectorPlayer
from .watches import Watch

_WATCHES: dict[str, type[Watch]] = {
    "nothing": Watch,
    "aliasing": AliasWatch,
    "rendering": RenderWatch,
    "state": interface.StateWatch,
    "globals": GlobalsWatch,
    "lines_of_globals": GlobalsTracer,
}
_METHODS = ("reset", "step", "render")
#: The other sizes at which a vector is tried.
_OTHER_SIZES = (1, 8)
_STEPS_AT_OTHER_SIZES = 64
#: The rounds of `play_round` take so many different actions.
_ROUTINES = 100


class Environment:
    """What `make` makes. For a vector, `make` takes the number of its sub-envs."""

    is_environment = True

    def __init__(self, make: Callable[..., Any], kind: str | None, num_envs: int | None) -> None:
        self._make = make
        self._num_envs = num_envs
        env = self._new_env()
        self._class = _class_of(env, kind)
        try:
            self.layout = self._class.layout_of(env)
        except BreachError as breach:
            breach.site = breach.site or site_of(make)
            raise
        if num_envs is not None and env.num_envs != num_envs:
            message = f"asked for {num_envs} sub-envs, it made {env.num_envs}"
            raise BreachError(message, site_of(make))
        self.name = wrappers.name_of(env)
        self._sites = {name: wrappers.site_of_method(env, name) for name in _METHODS}
        self.site = self._sites["step"]
        self.site_of_reset = self._sites["reset"]
        self.has_state = hasattr(env, "state_space") and hasattr(env, "possible_agents")
        self.limit = wrappers.step_limit(env)
        self.waivers = wrappers.waivers(env)
        self.has_sub_envs = self._class is VectorPlayer
        if reason := why_not_rendered(env):
            self.waivers["env.render"] = reason
        with closing(self._player_of(env, Watch())) as player:
            player.reset(0)
            player.take_routine_step(0)
            if player.has_seen_mask:
                self.layout.masked = self.layout.seats.maskable()

    def site_of(self, method: str) -> Site | None:
        """The line of one of the env's methods."""
        return self._sites[method]

    def open(self, watch: str) -> Player:
        """A fresh instance."""
        return self._player_of(self._new_env(), _WATCHES[watch]())

    def _new_env(self) -> Any:
        return self._make() if self._num_envs is None else self._make(self._num_envs)

    def _player_of(self, env: Any, watch: Watch) -> Player:
        wrappers.freeze_statistics(env)
        if not issubclass(self._class, ParallelPlayer | CrowdPlayer):
            env = wrappers.with_numpy_arrays(env)
        return self._class(env, self.layout, watch)

    def try_interface(self) -> list[Complaint]:
        """Complaints about what playing does not show."""
        # A trainer may make an env only to read its spaces.
        self._new_env().close()
        complaints = list(interface.complaints_of(self.open("nothing")))
        if not self.has_sub_envs:
            return complaints
        known = self._complaints_of_a_start()
        for size in _OTHER_SIZES:
            found = Environment(self._make, "vector_env", size)._complaints_of_a_start()
            for check in sorted((found.keys() - known.keys()) & {"env.api", "env.spaces"}):
                message = f"with `num_envs={size}`, {found[check].message}"
                complaints.append(found[check]._replace(message=message))
        return complaints

    def _complaints_of_a_start(self) -> dict[str, Complaint]:
        with closing(self.open("nothing")) as player:
            infos.trace(player, 0, _STEPS_AT_OTHER_SIZES)
        return player.complaints

    def chance_entry(self, seed: int, steps: int) -> str | None:
        """The name of an entry of the info that does not follow from the seed."""
        with closing(self.open("nothing")) as used, closing(self.open("nothing")) as other:
            traces = [infos.trace(player, seed, steps) for player in (used, used, other)]
        return infos.chance_entry(*traces)

    def openings(self, player: Player, seed: int, episodes: int, steps: int) -> list[list[int]]:
        """A digest of the first steps of some episodes, of which only the first has the seed.

        Each episode has one for each sub-env, or else one for the whole env.
        """
        count = len(self.layout.agent_names) if self.has_sub_envs else 1
        found = []
        for episode in range(episodes):
            rows = player.reset(None if episode else seed)
            for step in range(steps):
                if not player.is_over:
                    rows += player.take_routine_step(step)
            found.append([_digest_of_part(rows, index, count) for index in range(count)])
        return found

    def play_round(self, player: Player, seed: int, steps: int) -> None:
        """Resets an instance and takes some steps. An odd seed stands for none."""
        player.reset(None if seed % 2 and player.has_started else seed)
        for step in range(steps):
            if not player.is_over:
                player.take_routine_step(seed % _ROUTINES + step)


def _digest_of_part(rows: list[bytes], index: int, count: int) -> int:
    parts = (row[index * len(row) // count : (index + 1) * len(row) // count] for row in rows)
    return zlib.crc32(b"".join(parts))


def _class_of(env: Any, kind: str | None) -> type[Player]:
    """The player of this kind of env. With no kind given, the env itself tells."""
    if kind == "vector_env" or (kind is None and isinstance(env, gymnasium.vector.VectorEnv)):
        return VectorPlayer
    has_agents = hasattr(env, "possible_agents") or hasattr(type(env), "num_agents")
    if kind == "parallel_env" or (kind is None and has_agents):
        return ParallelPlayer if getattr(env, "possible_agents", None) else CrowdPlayer
    return EnvPlayer
