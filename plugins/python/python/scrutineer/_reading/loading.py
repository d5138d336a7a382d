"""Turns what the user named into a subject."""

import functools
import gc
import importlib
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .. import _recipe
from . import global_random
from .blame import BreachError, Site, describe, is_of_user, site_of
from .generators import Generator

if TYPE_CHECKING:
    from .environments import Environment

_SUB_ENVS = 3


@dataclass
class Loaded:
    """A subject, with all that the user gave for it."""

    settings: _recipe.Settings
    policy: Callable[[Any], Any] | None = None
    invariants: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    subject: "Environment | Generator | None" = None
    #: Why there is no subject, and the line to blame.
    failure: tuple[str, Site | None] | None = None

    def judge(self, name: str, value: Any) -> tuple[str, Site | None] | None:
        """Why an invariant does not hold of a value. One that only asserts may return None."""
        invariant = self.invariants[name]
        try:
            verdict = invariant(value)
            if verdict is None or verdict:
                return None
        except Exception as error:
            return describe(error)
        return f"the invariant gives {verdict!r}", site_of(invariant)


def load(word: str) -> Loaded:
    """Loads a target in this worker. It raises only if the target cannot be found."""
    # What is imported stays to the end, so to search it for garbage is time lost.
    gc.disable()
    try:
        return _load(word)
    finally:
        gc.freeze()
        gc.enable()


def _load(word: str) -> Loaded:
    warnings.simplefilter("ignore")
    # Each worker has its own number, and a run in one process may have none.
    hash_seed = os.environ.get("PYTHONHASHSEED", "")
    global_random.seed_all(int(hash_seed) if hash_seed.isdigit() else 0)
    if word.startswith(_recipe.PREFIX):
        recipe = _recipe.Recipe.of_this_run()
        function, policy, invariants = recipe.unpack()
        loaded = Loaded(recipe.settings, policy, invariants)
    else:
        function, loaded = _find(word), Loaded(_recipe.Settings())
    try:
        loaded.subject = _subject_of(function, loaded.settings)
    except (Exception, SystemExit) as error:
        text, site = describe(error)
        loaded.failure = text, site or site_of(function)
    return loaded


def source_files() -> list[str]:
    """The files of the user's own modules that are loaded."""
    files = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    return [file for file in files if isinstance(file, str) and is_of_user(file)]


def _find(word: str) -> Callable[..., Any]:
    """What `gym:ID`, `module:function` or `file.py:function` names."""
    place, name = word.split(":", 1)
    sys.path.insert(0, os.getcwd())
    if place == "gym":
        import gymnasium

        return functools.partial(gymnasium.make, name)
    if place.endswith(".py"):
        folder, file = os.path.split(os.path.abspath(place))
        sys.path.insert(0, folder)
        place = file.removesuffix(".py")
    found: Any = functools.reduce(getattr, name.split("."), importlib.import_module(place))
    if not callable(found):
        raise BreachError(f"`{name}` is no function or class", None)
    return found  # type: ignore[no-any-return]


def _first_parameter(function: Callable[..., Any]) -> str | None:
    """The name of the first parameter, if a call needs it."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    first = next(iter(parameters), None)
    if first is None or first.kind in (first.VAR_POSITIONAL, first.VAR_KEYWORD):
        return None
    return first.name if first.default is first.empty else None


def _subject_of(
    function: Callable[..., Any], settings: _recipe.Settings
) -> "Environment | Generator":
    kind = settings.kind
    parameter = _first_parameter(function)
    if kind is None and parameter is not None:
        kind = "vector_env" if parameter in ("num_envs", "n_envs", "n") else "generator"
    if kind == "generator":
        is_batched = settings.batched
        if is_batched is None:
            is_batched = parameter is not None and parameter.endswith("seeds")
        return Generator(function, is_batched, settings.seed_bits)

    import gymnasium

    from .environments import Environment

    num_envs = (settings.num_envs or _SUB_ENVS) if kind == "vector_env" else None
    try:
        environment = Environment(function, kind, num_envs)
    except gymnasium.error.UnregisteredEnv:
        # To register them all would import modules that most envs do not need.
        if not _recipe.register_envs_of_caller():
            raise
        environment = Environment(function, kind, num_envs)
    environment.limit = settings.max_steps or environment.limit
    return environment
