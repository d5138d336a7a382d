"""What all kinds of env have in common: their description, and one instance that is played."""

import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from .._step import Step
from . import wrappers
from .actions import MaskError
from .blame import BreachError, Complaint, Site, show
from .fields import Field, Rows
from .seats import Seats
from .watches import Watch

_FLOAT = struct.Struct("f")
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_NUMBERS = (float, int, np.floating, np.integer)
_FLAGS = (bool, np.bool_)
MASK_KEY = "action_mask"


@dataclass
class Layout:
    """The fields of an env, and how its episodes go.

    A player gives a row for each observation, each followed by its final value if there are those.
    Then come the masks, the reward, the two flags and who is alive.
    """

    seats: Seats
    #: What messages call each agent.
    agent_names: list[str]
    #: Whether a step starts the next episode.
    resets_itself: bool = False
    #: Whether that is the step of the end, which then gives the final observations.
    has_finals: bool = False
    has_alive: bool = False
    #: The places of the actions that have masks.
    masked: list[int] = field(default_factory=list)

    @property
    def observations(self) -> list[Field]:
        """The fields of the observations."""
        return self.seats.observations.fields

    @property
    def actions(self) -> list[Field]:
        """The fields of the actions."""
        return self.seats.actions.fields

    @property
    def masks(self) -> list[tuple[int, int]]:
        """The place of each action that has a mask, and the length of that mask."""
        masks = self.seats.masks([None] * len(self.agent_names)) if self.masked else []
        return [(action, len(masks[action])) for action in self.masked]


class Player(ABC):
    """One instance of an env, which takes and gives rows."""

    #: The names of the parts of what `step` returns.
    STEP_PARTS: ClassVar = ("observation", "reward", "terminated", "truncated", "info")
    #: Whether two results may not share an object, even if nothing rewrites it.
    forbids_sharing: ClassVar[bool] = False

    def __init__(self, env: Any, layout: Layout, watch: Watch) -> None:
        self.env = env
        self.layout = layout
        #: The first complaint for each check, since they were last taken.
        self.complaints: dict[str, Complaint] = {}
        #: Each agent's flags of the legal actions, if it has given a mask.
        self.legal: list[Rows | None] = [None] * len(layout.agent_names)
        self.has_seen_mask = False
        self.is_over = False
        #: What a policy is to act on.
        self.observation: Any = None
        self._seed = 0
        self._action: Any = None
        self._result: tuple[Any, ...] = ()
        self._reset = watch.around(self, "reset", env.reset)
        self._step = watch.around(self, "step", env.step)

    @classmethod
    @abstractmethod
    def layout_of(cls, env: Any) -> Layout:
        """Reads the spaces of an env, and raises if it is not of this kind."""

    @abstractmethod
    def reset(self, seed: int | None) -> Rows:
        """Starts an episode. With no seed, the env's generator goes on."""

    @abstractmethod
    def step(self, actions: Rows) -> Rows:
        """Takes one step."""

    @abstractmethod
    def split_action(self, action: Any) -> Sequence[Any]:
        """Each agent's part of an action as `step` takes it."""

    @property
    def has_started(self) -> bool:
        """Whether it has ever been reset."""
        return bool(self._result)

    def close(self) -> None:
        """Closes the env."""
        self.env.close()

    def take_routine_step(self, step: int) -> Rows:
        """Takes the step that every player takes at this point of an episode."""
        return self.step(self.layout.seats.routine(step, self.legal))

    def ask(self, policy: Callable[[Any], Any]) -> list[float]:
        """The numbers of the actions that a policy chooses next. There are none after an end."""
        if self.is_over:
            return []
        return self.layout.seats.numbers(self.split_action(policy(self.observation)))

    def last_step(self) -> Step:
        """What the env last gave, for an invariant."""
        if len(self._result) == 2:
            observation, info = self._result
            return Step(self.env, self._seed, None, observation, None, None, None, info)
        return Step(self.env, self._seed, self._action, *self._result)

    def complain(
        self, check: str, message: str, site: Site | None = None, channel: str | None = None
    ) -> None:
        """Notes a broken rule. With no line, it blames the method that was called last."""
        if check not in self.complaints:
            self.complaints[check] = Complaint(check, message, site or self._site(), channel)

    def _site(self) -> Site | None:
        return wrappers.site_of_method(self.env, "reset" if len(self._result) == 2 else "step")

    def _misfit(self, name: str, fault: str) -> None:
        self.complain("env.spaces", f"`{name}` {fault}", channel=name)

    def _call_reset(self, seed: int | None, **keywords: Any) -> tuple[Any, ...]:
        if seed is not None:
            self._seed = keywords["seed"] = seed
        self.is_over = False
        return self._keep("reset", self._reset(**keywords), ("observation", "info"))

    def _call_step(self, action: Any) -> tuple[Any, ...]:
        self._action = action
        return self._keep("step", self._step(action), self.STEP_PARTS)

    def _keep(self, method: str, result: Any, parts: tuple[str, ...]) -> tuple[Any, ...]:
        if not isinstance(result, tuple) or len(result) != len(parts):
            given = f"{len(result)} values" if isinstance(result, tuple) else show(result)
            message = f"`{method}` returns {given}, and not the tuple ({', '.join(parts)})"
            raise BreachError(message, wrappers.site_of_method(self.env, method))
        self._result = result
        self.observation = result[0]
        if not isinstance(result[-1], dict):
            self.complain("env.api", f"the info is {show(result[-1])}, and not a dict")
            return (*result[:-1], {})
        return result

    def _reward_row(self, reward: Any) -> bytes:
        if not isinstance(reward, _NUMBERS):
            if isinstance(reward, np.ndarray | np.bool_) and reward.shape == ():
                return self._reward_row(reward.item())
            self.complain("env.api", f"the reward is {show(reward)}, and not a number")
            reward = 0.0
        try:
            return _FLOAT.pack(reward)
        except OverflowError:
            return _FLOAT.pack(math.copysign(_LARGEST_FLOAT, reward))

    def _flag(self, name: str, flag: Any) -> bool:
        if isinstance(flag, _FLAGS):
            return bool(flag)
        self.complain("env.api", f"`{name}` is {show(flag)}, and not a bool")
        return bool(np.any(flag))

    def _read_mask(self, agent: int, observation: Any, mask: Any) -> None:
        """Keeps an agent's legal actions. A mask in the observation comes before the one given."""
        if isinstance(observation, dict):
            mask = observation.get(MASK_KEY, mask)
        self.legal[agent] = None
        if mask is None:
            return
        self.has_seen_mask = True
        try:
            self.legal[agent] = self.layout.seats.writers[agent].flags(mask)
        except MaskError as error:
            self.complain("env.actions", str(error))

    def _mask_rows(self) -> Rows:
        if not self.layout.masked:
            return []
        masks = self.layout.seats.masks(self.legal)
        return [masks[action] for action in self.layout.masked]


def require_kind(env: Any, kind: type, name: str) -> None:
    """Raises unless an env is of this class."""
    if not isinstance(env, kind):
        message = f"it made a `{type(env).__module__}.{type(env).__name__}`, which is no `{name}`"
        raise BreachError(f"{message}. `scrutineer.check` takes an env of any kind", None)


def require_space(env: Any, space: Any, name: str) -> spaces.Space[Any]:
    """Gives `space` back if it is one."""
    if not isinstance(space, spaces.Space):
        message = f"its `{name}` is {show(space)}, and not one of Gymnasium's spaces"
        raise BreachError(message, wrappers.site_of_method(env, "__init__"))
    return space
