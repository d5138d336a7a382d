"""What an invariant of an environment is given."""

from typing import Any, NamedTuple


class Step(NamedTuple):
    """What an env has just returned, in its own objects.

    After a reset, the action, the reward and the flags are None.
    """

    env: Any
    #: The seed of the last reset that had one.
    seed: int
    action: Any
    observation: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: Any
