"""The keywords of a run, and their translation to and from the kit's own options."""

import dataclasses
import json
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from ._recipe import Recipe, Settings

#: One pattern of checks, or several.
Patterns = str | Sequence[str]
FilePath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of a run. The manual's page on Python explains each."""

    only: Patterns
    require: Patterns
    skip: Patterns | Mapping[str, str]
    expect_failure: Patterns | Mapping[str, str]
    envs: int
    steps: int
    seed: int
    seeds: Sequence[int]
    replay: str
    timeout: float
    against: FilePath
    quick: bool
    no_shrink: bool
    jobs: int

    # For Python code.
    policy: Callable[[Any], Any]
    invariants: Mapping[str, Callable[[Any], Any]]
    name: str
    seed_bits: int
    num_envs: int
    max_steps: int
    batched: bool
    unseeded: bool
    distinct_outputs: int
    allow_non_finite: bool

    # For a library.
    subject: str | Sequence[str]
    device: str | Sequence[str]
    input: FilePath | Sequence[FilePath]
    upstream: str | Sequence[str]
    param: Mapping[str, object]
    port: Mapping[str, str]
    in_domain: str


_OF_SETTINGS = {field.name for field in dataclasses.fields(Settings)} - {"kind"}
OF_PYTHON_CODE = _OF_SETTINGS | {"policy", "invariants"}
_SELECTION = ("only", "require", "skip", "expect_failure")
_UNCHANGED = ("envs", "steps", "seeds", "replay", "timeout", "quick", "no_shrink", "jobs")
_LISTS = {"subject": "subjects", "device": "devices", "input": "inputs", "upstream": "upstream"}


def require_valid(options: Mapping[str, Any]) -> None:
    """Raises as a function does for a keyword that it lacks, or whose value it cannot use."""
    import difflib

    known = list(Options.__annotations__)
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f": did you mean `{close[0]}`?" if close else ""
            raise TypeError(f"there is no option `{name}`{hint}")
    for name, value in options.items():
        wanted = _what_is_wanted(name, value)
        if wanted:
            raise TypeError(f"`{name}` must be {wanted}, and not {value!r}")


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and 0 <= int(value) < 2**64


def _what_is_wanted(name: str, value: Any) -> str | None:
    """What an option should be, if it is not."""
    if Options.__annotations__[name] is int and not _is_count(value):
        return "a whole number that is not negative"
    if name == "seeds" and not (isinstance(value, Sequence) and all(map(_is_count, value))):
        return "the first seeds of the two batches, such as `(11, 1009)`"
    if name == "policy" and not callable(value):
        return "a function"
    is_table = isinstance(value, Mapping)
    if name == "invariants" and not (is_table and all(map(callable, value.values()))):
        return "a dict of functions by their names"
    return None


def settings_of(kind: str | None, options: Mapping[str, Any]) -> Settings:
    """What the options say of a subject."""
    settings = Settings(kind, **{name: options[name] for name in _OF_SETTINGS & options.keys()})
    if kind == "generator" and "policy" in options:
        raise TypeError("a generator takes no actions, and so no `policy`")
    if not 1 <= settings.seed_bits <= 64:
        raise ValueError(f"`seed_bits` must be from 1 to 64, not {settings.seed_bits}")
    if settings.num_envs is not None and settings.num_envs < 1:
        raise ValueError(f"`num_envs` must be at least 1, not {settings.num_envs}")
    return settings


def as_list(value: Any) -> list[str]:
    """One name or path, or several, as a list."""
    items = [value] if isinstance(value, str | os.PathLike) else value
    return [os.fspath(item) for item in items]


def _with_reasons(value: Any) -> dict[str, str]:
    return dict(value) if isinstance(value, Mapping) else dict.fromkeys(as_list(value), "")


def for_kit(options: Mapping[str, Any]) -> dict[str, Any]:
    """The kit's options, as it reads them from JSON."""
    given = {name: options[name] for name in _UNCHANGED if name in options}
    given |= {field: as_list(options.get(name, ())) for name, field in _LISTS.items()}
    given["checks"] = {
        "only": as_list(options.get("only", ())),
        "require": as_list(options.get("require", ())),
        "skip": _with_reasons(options.get("skip", ())),
        "expect_failure": _with_reasons(options.get("expect_failure", ())),
    }
    given["params"] = options.get("param", {})
    given["ports"] = options.get("port", {})
    given["domain"] = options.get("in_domain")
    if "seed" in options:
        given["seeds"] = [options["seed"]]
    if "against" in options:
        given["against"] = os.fspath(options["against"])
    return given


def repeat_line(options_json: str, soaked_seeds: int | None) -> str:
    """The call that repeats a result of this run with these options of the kit's."""
    recipe = Recipe.of_this_run()
    options = json.loads(options_json)
    keywords = {name: options["checks"].get(name) for name in _SELECTION}
    keywords |= {name: options[name] for name in (*_UNCHANGED, "against") if name != "jobs"}
    if len(options["seeds"]) == 1:
        keywords["seed"] = keywords.pop("seeds")[0]
    words = [f"{name}={value!r}" for name, value in keywords.items() if value or name == "seed"]
    for name in sorted(_OF_SETTINGS):
        value = getattr(recipe.settings, name)
        if value != getattr(Settings(), name):
            words.append(f"{name}={value!r}")
    if recipe.has_policy:
        words.append("policy=policy")
    if set(recipe.invariants) & set(keywords["only"] or ()):
        words.append("invariants=invariants")

    function = f"check_{recipe.settings.kind}" if recipe.settings.kind else "check"
    if soaked_seeds is not None:
        function = "soak"
        words = [str(soaked_seeds), "tasks=1", *words]
    return f"scrutineer.{function}({', '.join([recipe.function_name, *words])})"
