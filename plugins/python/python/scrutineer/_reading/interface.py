"""Tries the parts of an env's interface that playing it does not."""

import pickle
from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium import spaces

from . import wrappers
from .blame import Complaint, Site, show
from .fields import parts_of
from .player import Player
from .watches import CostlyWatch

#: What is wrong, and the line to blame.
Fault = tuple[str, Site | None]

_CHECK = "env.api"
_SEEDS = (123, 456)
_FIRST_STEPS = 16


def complaints_of(player: Player) -> Iterator[Complaint]:
    """What is wrong with a fresh instance, which this closes."""
    env = player.env
    player.reset(None)
    env.reset(seed=_SEEDS[0], options={})
    env.reset(seed=None, options=None)
    made_at = wrappers.site_of_method(env, "__init__")
    yield from (Complaint(_CHECK, fault, made_at) for fault in _faults_of_metadata(env))
    if isinstance(env, gymnasium.Env):
        for name in ("observation_space", "action_space"):
            if _has_empty_part(getattr(env, name)):
                yield Complaint(_CHECK, f"its `{name}` has an empty `Dict` or `Tuple`", made_at)
        for message, site in _faults_of_seeding(env):
            yield Complaint(_CHECK, message, site, loses_seed=True)
        for message, site in _faults_of_first_step(player):
            yield Complaint(_CHECK, message, site)
    env.close()
    env.close()


def _faults_of_metadata(env: Any) -> Iterator[str]:
    metadata = getattr(env, "metadata", {})
    mode = getattr(env, "render_mode", None)
    modes = metadata.get("render_modes")
    if mode is not None and modes is not None and mode not in modes:
        yield f"its `render_mode` is {mode!r}, but its `render_modes` are {modes!r}"
    rate = metadata.get("render_fps")
    if modes and isinstance(rate, int | float) and not rate > 0:
        yield f"its `render_fps` is {rate}"


def _has_empty_part(space: spaces.Space[Any]) -> bool:
    parts = parts_of(space)
    return parts is not None and (not parts or any(map(_has_empty_part, parts.values())))


def _faults_of_seeding(env: gymnasium.Env[Any, Any]) -> Iterator[Fault]:
    if wrappers.chooses_its_seeds(env):
        return
    states = []
    for seed in (_SEEDS[0], *_SEEDS):
        env.reset(seed=seed)
        states.append(pickle.dumps(env.unwrapped.np_random))
    site = wrappers.site_of_method(env, "reset")
    cure = "pass the seed on, as in `super().reset(seed=seed)`"
    if states[0] != states[1]:
        yield f"a reset with a seed does not restart `np_random`: {cure}", site
    elif states[0] == states[2]:
        yield f"resets with different seeds give the same `np_random`: {cure}", site


def _faults_of_first_step(player: Player) -> Iterator[Fault]:
    if wrappers.step_limit(player.env) == 1:
        return
    for seed in range(_FIRST_STEPS):
        player.reset(seed)
        *_, terminated, truncated = player.take_routine_step(seed)
        if any(terminated) or not any(truncated):
            return
    site = wrappers.site_of_method(player.env, "step")
    yield "every episode is truncated at its first step", site


class StateWatch(CostlyWatch):
    """Reads the `state` of a PettingZoo env that has a space for it."""

    def look(self, watched: Any) -> None:
        """Looks at the env."""
        space = getattr(watched.env, "state_space", None)
        if not isinstance(space, spaces.Space) or not getattr(watched.env, "agents", None):
            return
        try:
            state = watched.env.state()
        except NotImplementedError:
            return
        if not space.contains(state):
            message = f"`state` gives {show(state)}, which is not in {show(space)}"
            watched.complain(_CHECK, message, wrappers.site_of_method(watched.env, "state"))
