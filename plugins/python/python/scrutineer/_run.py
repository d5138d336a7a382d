"""Makes one run in a process of its own, so that an interrupt ends it and all its workers."""

import json
import operator
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from . import _child, _options, _recipe
from ._error import Error
from ._report import Report

#: A function and its kind, or the path of a library.
Target = tuple[Callable[..., Any], str | None] | _options.FilePath


def report_of(target: Target, options: Mapping[str, Any], soak: Any = None) -> Report:
    """Checks a target, or soaks it."""
    with tempfile.TemporaryDirectory(prefix="scrutineer-") as folder:
        output = Path(folder, "report.json")
        _run(Path(folder), target, options, {"soak": soak} if soak else "check", output)
        return Report.open(output)


def record(target: Target, options: Mapping[str, Any], output: _options.FilePath) -> None:
    """Records the digests of a target."""
    with tempfile.TemporaryDirectory(prefix="scrutineer-") as folder:
        _run(Path(folder), target, options, "record", Path(output))


def _run(folder: Path, target: Target, options: Mapping[str, Any], work: Any, output: Path) -> None:
    _options.require_valid(options)
    variables = dict(os.environ)
    variables.pop(_recipe.VARIABLE, None)
    if isinstance(target, tuple):
        word = _write_recipe(folder, *target, options)
        variables[_recipe.VARIABLE] = str(folder)
    else:
        word = os.fspath(target)
        for name in _options.OF_PYTHON_CODE & options.keys():
            raise TypeError(f"the option `{name}` is for Python code, and not for a library")
    request = {"target": word, "options": _options.for_kit(options), "work": work}
    # `operator.index` lets a number of NumPy's stand for an int.
    text = json.dumps(request | {"output": str(output)}, default=operator.index)
    command = [*_child.command(), str(folder)]
    ended = subprocess.run(command, input=text, text=True, env=variables, check=False)
    if ended.returncode == _child.COULD_NOT_RUN:
        raise Error((folder / _child.ERROR_FILE).read_text(encoding="utf-8"))
    if ended.returncode != 0:
        raise Error(f"the kit's own process ended with the status {ended.returncode}")


def _write_recipe(
    folder: Path, function: Callable[..., Any], kind: str | None, options: Mapping[str, Any]
) -> str:
    if not callable(function):
        raise TypeError(
            f"the kit needs a function, and not a `{type(function).__name__}`. It makes many "
            'envs, so pass what makes one, as in `lambda: gymnasium.make("CartPole-v1")`'
        )
    settings = _options.settings_of(kind, options)
    invariants = dict(options.get("invariants", {}))
    recipe = _recipe.Recipe.write(folder, function, options.get("policy"), invariants, settings)
    return _recipe.PREFIX + recipe.function_name
