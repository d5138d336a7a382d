"""The ways to start a run."""

import os
from collections.abc import Callable
from typing import Any

from typing_extensions import Unpack

from . import _run
from ._options import FilePath, Options, require_valid
from ._report import Report


class Kit:
    """Options for several runs. Those of a call come before them."""

    def __init__(self, **options: Unpack[Options]) -> None:
        require_valid(options)
        self._options = options

    def check_env(self, make: Callable[[], Any], **options: Unpack[Options]) -> Report:
        """Checks the `gymnasium.Env` that `make()` returns."""
        return _run.report_of((make, "env"), self._options | options)

    def check_vector_env(self, make: Callable[[int], Any], **options: Unpack[Options]) -> Report:
        """Checks the `gymnasium.vector.VectorEnv` that `make(num_envs)` returns."""
        return _run.report_of((make, "vector_env"), self._options | options)

    def check_parallel_env(self, make: Callable[[], Any], **options: Unpack[Options]) -> Report:
        """Checks the `pettingzoo.ParallelEnv` that `make()` returns."""
        return _run.report_of((make, "parallel_env"), self._options | options)

    def check_generator(self, function: Callable[[Any], Any], **options: Unpack[Options]) -> Report:
        """Checks a function of a seed, or of an array of seeds if its parameter is `seeds`."""
        return _run.report_of((function, "generator"), self._options | options)

    def check_library(self, path: FilePath, **options: Unpack[Options]) -> Report:
        """Checks each plugin of a shared library."""
        return _run.report_of(path, self._options | options)

    def check(self, target: Callable[..., Any] | FilePath, **options: Unpack[Options]) -> Report:
        """Checks any of those. A function's parameter, and what it returns, tell which it is."""
        return _run.report_of(_target_of(target), self._options | options)

    def record(
        self, target: Callable[..., Any] | FilePath, path: FilePath, **options: Unpack[Options]
    ) -> None:
        """Saves a digest of what each seed gives. A later check can be made `against` them."""
        _run.record(_target_of(target), self._options | options, path)

    def soak(
        self,
        target: Callable[..., Any] | FilePath,
        count: int,
        *,
        tasks: int | None = None,
        max_failures: int | None = None,
        state: FilePath | None = None,
        **options: Unpack[Options],
    ) -> Report:
        """Hunts rare failures over `count` seeds, on all cores. It can be resumed from `state`."""
        folder = None if state is None else os.fspath(state)
        soak = {"seeds": count, "tasks": tasks, "max_failures": max_failures, "state": folder}
        return _run.report_of(_target_of(target), self._options | options, soak)


def _target_of(target: Callable[..., Any] | FilePath) -> _run.Target:
    return target if isinstance(target, str | os.PathLike) else (target, None)
