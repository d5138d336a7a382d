"""Learns what it can from the wrappers around an env, and from its spec."""

from collections.abc import Iterator
from typing import Any

import gymnasium

from .blame import Site, is_of_user, site_of

_MAX_LAYERS = 100
#: The checks that compare two runs.
_COMPARISONS = (
    "determinism",
    "determinism.process",
    "batch_independence",
    "instances.isolated",
    "reset.exact",
    "diversity",
    "env.actions",
    "env.info",
    "env.render",
)


def layers(env: Any) -> Iterator[Any]:
    """An env, and each that it wraps from the outside in. Of a vector, that is its first."""
    for _ in range(_MAX_LAYERS):
        yield env
        inside = _inside(env)
        if not inside:
            return
        env = inside[0]


def _inside(env: Any) -> list[Any]:
    own = getattr(env, "__dict__", {})
    wrapped = [own.get("env"), own.get("aec_env")]
    if isinstance(own.get("envs"), list):
        wrapped += own["envs"]
    return [inner for inner in wrapped if hasattr(inner, "step")]


def site_of_method(env: Any, name: str) -> Site | None:
    """The outermost method of that name which is the user's, or else the innermost."""
    sites = [site for layer in layers(env) if (site := site_of(getattr(layer, name, None)))]
    of_user = [site for site in sites if is_of_user(site.file)]
    return next(iter(of_user or sites[-1:]), None)


def name_of(env: Any) -> str:
    """The id of an env, or else its class."""
    spec = getattr(env, "spec", None)
    metadata = getattr(env, "metadata", None) or {}
    name = getattr(spec, "id", None) or metadata.get("name")
    return str(name or type(list(layers(env))[-1]).__name__)


def step_limit(env: Any) -> int | None:
    """The most steps in an episode, if the env says so."""
    # The spec of a vector may be out of date, so the wrappers are asked first.
    limits: list[Any] = [
        layer._max_episode_steps
        for layer in layers(env)
        if isinstance(layer, gymnasium.wrappers.TimeLimit)
    ]
    spec = getattr(env, "spec", None)
    if spec and not limits:
        limits.append(spec.kwargs.get("max_episode_steps", spec.max_episode_steps))
    limits.append(getattr(getattr(env, "unwrapped", env), "max_cycles", None))
    if isinstance(env, gymnasium.vector.VectorEnv):
        limits.append(getattr(env.unwrapped, "max_episode_steps", None))
    known = [limit for limit in limits if isinstance(limit, int) and 0 < limit < 2**32]
    return min(known, default=None)


def freeze_statistics(env: Any) -> None:
    """Stops the wrappers that normalise from learning, since they keep that across resets."""
    if "_update_running_mean" in getattr(env, "__dict__", {}):
        env.update_running_mean = False
    for inner in _inside(env):
        freeze_statistics(inner)


def chooses_its_seeds(env: Any) -> bool:
    """Whether MiniGrid's wrapper for a fixed list of seeds is among the layers."""
    return any(type(layer).__name__ == "ReseedWrapper" for layer in layers(env))


def waivers(env: Any) -> dict[str, str]:
    """The checks whose rules an env does not claim to keep, each with the reason."""
    if getattr(getattr(env, "spec", None), "nondeterministic", False):
        return dict.fromkeys(_COMPARISONS, "its spec says that it is nondeterministic")
    if chooses_its_seeds(env):
        reason = "its `ReseedWrapper` chooses the seeds"
        return dict.fromkeys(("reset.exact", "diversity", "env.info"), reason)
    return {}


def with_numpy_arrays(env: Any) -> Any:
    """The env, in Gymnasium's own wrapper if it says that it works on JAX's or PyTorch's arrays."""
    is_vector = isinstance(env, gymnasium.vector.VectorEnv)
    family = gymnasium.wrappers.vector if is_vector else gymnasium.wrappers
    if any(type(layer).__name__.endswith("ToNumpy") for layer in layers(env)):
        return env
    if env.metadata.get("jax"):
        return family.JaxToNumpy(env)
    return family.TorchToNumpy(env) if env.metadata.get("torch") else env
