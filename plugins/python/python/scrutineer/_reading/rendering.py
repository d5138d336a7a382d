"""Renders an env as it is played, and reads the frames."""

from typing import Any

import numpy as np

from . import wrappers
from .blame import show
from .watches import CostlyWatch


def why_not_rendered(env: Any) -> str | None:
    """The reason not to render an env, if there is one."""
    mode = getattr(env, "render_mode", None)
    if mode is None:
        return "it was made with no `render_mode`"
    return "it renders for a human" if mode == "human" else None


class RenderWatch(CostlyWatch):
    """Renders."""

    def look(self, watched: Any) -> None:
        """Looks at the env."""
        mode = watched.env.render_mode
        result = watched.env.render()
        is_vector = hasattr(watched.env, "num_envs") and isinstance(result, tuple | list)
        for frame in result if is_vector else [result]:
            wanted = _wanted(mode, frame)
            if wanted:
                message = f"in the mode `{mode}`, `render` gives {show(frame)}, and not {wanted}"
                watched.complain(
                    "env.render", message, wrappers.site_of_method(watched.env, "render")
                )


def _wanted(mode: str, frame: Any) -> str | None:
    """What a frame of this mode should be, if it is not."""
    if mode.endswith("_list"):
        if not isinstance(frame, list):
            return "a list"
        faults = (_wanted(mode.removesuffix("_list"), item) for item in frame)
        return next((f"a list in which each is {fault}" for fault in faults if fault), None)
    if mode in ("ansi", "ascii") and not isinstance(frame, str):
        return "a text"
    is_array = isinstance(frame, np.ndarray)
    if mode == "rgb_array" and not (
        is_array and frame.dtype == "uint8" and frame.shape[2:] == (3,)
    ):
        return "an array of uint8 with the shape (height, width, 3)"
    return None
