"""Takes the user's functions from the caller's process to the workers, through a folder."""

import dataclasses
import importlib.machinery
import importlib.util
import json
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ._error import Error

#: A target that starts with this is the recipe of the run.
PREFIX = "python:"
#: The environment variable that names its folder.
VARIABLE = "SCRUTINEER_RECIPE"

Function = Callable[..., Any]


@dataclasses.dataclass
class Settings:
    """What the user says of a subject."""

    #: "env", "vector_env", "parallel_env" or "generator". With None, the kit finds out.
    kind: str | None = None
    name: str | None = None
    seed_bits: int = 32
    num_envs: int | None = None
    max_steps: int | None = None
    batched: bool | None = None
    unseeded: bool = False
    distinct_outputs: int = 0
    allow_non_finite: bool = False


@dataclasses.dataclass
class Recipe:
    """All that a process needs to know before it reads the functions."""

    settings: Settings
    invariants: list[str]
    has_policy: bool
    #: What the user would call the function in a line of code.
    function_name: str
    search_path: list[str]
    #: The file of each module that the search path does not lead to.
    module_files: dict[str, str]

    @classmethod
    def write(
        cls,
        folder: Path,
        function: Function,
        policy: Function | None,
        invariants: dict[str, Function],
        settings: Settings,
    ) -> "Recipe":
        """Writes the functions and their recipe to a folder."""
        from . import _pickling

        try:
            pickled = _pickling.dumps((function, policy, invariants))
        except (TypeError, pickle.PicklingError) as error:
            raise Error(
                f"the function cannot be sent to a worker ({error}): let it make that object "
                "itself, or put it in a module"
            ) from error
        (folder / "functions").write_bytes(pickled)
        (folder / "specs").write_bytes(pickle.dumps(_pickled_specs()))
        name = getattr(function, "__qualname__", "")
        # The name of a lambda, or of what a function has defined, is not known where it is pasted.
        if not name.isidentifier():
            name = "function" if settings.kind == "generator" else "make"
        search_path = [os.path.abspath(entry) for entry in sys.path]
        recipe = cls(settings, list(invariants), bool(policy), name, search_path, _module_files())
        (folder / "recipe").write_text(json.dumps(dataclasses.asdict(recipe)))
        return recipe

    @classmethod
    def of_this_run(cls) -> "Recipe":
        """The recipe that the caller has written."""
        fields = json.loads((_folder() / "recipe").read_text())
        return cls(**fields | {"settings": Settings(**fields["settings"])})

    def unpack(self) -> tuple[Function, Function | None, dict[str, Function]]:
        """The function, the policy and the invariants."""
        sys.path[:] = self.search_path
        sys.meta_path.insert(0, _FileFinder(self.module_files))
        function, policy, invariants = pickle.loads((_folder() / "functions").read_bytes())
        return function, policy, invariants


def _folder() -> Path:
    return Path(os.environ[VARIABLE])


def exists() -> bool:
    """Whether this process is part of a run that has a recipe."""
    return VARIABLE in os.environ


def digest() -> str:
    """Changes when the functions do."""
    return f"{zlib.crc32((_folder() / 'functions').read_bytes()):08x}"


def _pickled_specs() -> list[bytes]:
    """The envs that the caller has registered with Gymnasium."""
    from . import _pickling

    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    pickled = []
    for spec in registry.values():
        if str(spec.entry_point).startswith("gymnasium."):
            continue
        try:
            pickled.append(_pickling.dumps(spec))
        except (TypeError, pickle.PicklingError):
            # If this env is wanted, Gymnasium says that it does not know it.
            continue
    return pickled


def register_envs_of_caller() -> bool:
    """Registers the envs that the caller had, and says whether there is a caller."""
    if not exists():
        return False
    import gymnasium

    for pickled in pickle.loads((_folder() / "specs").read_bytes()):
        spec = pickle.loads(pickled)
        gymnasium.registry.setdefault(spec.id, spec)
    return True


def _module_files() -> dict[str, str]:
    """The modules that were loaded by their paths, as pytest may load a test."""
    files = {}
    search_path = {os.path.abspath(entry) for entry in sys.path}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if name == "__main__" or not isinstance(file, str) or not file.endswith(".py"):
            continue
        stem = file.removesuffix(".py").removesuffix(os.sep + "__init__")
        root = stem.removesuffix(os.sep + name.replace(".", os.sep))
        if root not in search_path and getattr(module, "__name__", None) == name:
            files[name] = file
    return files


@dataclasses.dataclass
class _FileFinder:
    files: dict[str, str]

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name in self.files and not importlib.machinery.FrozenImporter.find_spec(name):
            return importlib.util.spec_from_file_location(name, self.files[name])
        is_parent = any(known.startswith(f"{name}.") for known in self.files)
        if is_parent and not importlib.machinery.PathFinder.find_spec(name, path):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None
