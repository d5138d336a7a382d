"""A generator as the kit is given it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .blame import BreachError, Complaint, Site, show, site_of
from .global_random import GlobalsTracer, GlobalsWatch
from .values import as_array, plain
from .watches import Watch

_WATCHES: dict[str, type[Watch]] = {
    "nothing": Watch,
    "globals": GlobalsWatch,
    "lines_of_globals": GlobalsTracer,
}


class Generator:
    """A function of a seed or, if it is batched, of an array of seeds."""

    is_environment = False

    def __init__(self, function: Callable[..., Any], is_batched: bool, seed_bits: int) -> None:
        self.function = function
        self.is_batched = is_batched
        self.seed_type = np.uint64 if seed_bits == 64 else np.int64
        named = getattr(function, "func", function)
        name = getattr(named, "__name__", type(named).__name__)
        self.name = "generator" if name == "<lambda>" else name
        self.site = site_of(function)
        self.waivers: dict[str, str] = {}

    def open(self, watch: str) -> "Caller":
        """Something to call the function through."""
        return Caller(self, _WATCHES[watch]())

    def play_round(self, caller: "Caller", seed: int, steps: int) -> None:
        """Calls the function with one more seed."""
        caller.results([seed])


class Caller:
    """Calls a generator."""

    def __init__(self, generator: Generator, watch: Watch) -> None:
        self.complaints: dict[str, Complaint] = {}
        self._generator = generator
        self._call = watch.around(self, generator.name, generator.function)

    def results(self, seeds: list[int]) -> list[Any]:
        """The function's own result for each seed."""
        if not self._generator.is_batched:
            return [self._call(seed) for seed in seeds]
        batch = self._call(np.array(seeds, self._generator.seed_type))
        return self._split(batch, len(seeds))

    def copies(self, seeds: list[int]) -> list[Any]:
        """The result for each seed, in plain containers."""
        results = self.results(seeds)
        try:
            return [plain(result) for result in results]
        except TypeError as error:
            message = f"its result cannot be read, since {error}"
            raise BreachError(message, self._generator.site) from None

    def complain(
        self, check: str, message: str, site: Site | None = None, channel: str | None = None
    ) -> None:
        """Notes a broken rule."""
        site = site or self._generator.site
        self.complaints.setdefault(check, Complaint(check, message, site, channel))

    def close(self) -> None:
        """There is nothing to close."""

    def _split(self, batch: Any, count: int) -> list[Any]:
        """Each seed's part. A list has an item for each seed, and an array has a row."""
        if isinstance(batch, Mapping):
            columns = {key: self._split(value, count) for key, value in batch.items()}
            return [{key: rows[index] for key, rows in columns.items()} for index in range(count)]
        if isinstance(batch, tuple):
            parts = [self._split(value, count) for value in batch]
            return [tuple(rows[index] for rows in parts) for index in range(count)]
        rows = batch if isinstance(batch, list) else as_array(batch)
        if rows is None or getattr(rows, "ndim", 1) == 0 or len(rows) != count:
            message = f"for {count} seeds it gives {show(batch)}, which has no row for each"
            raise BreachError(message, self._generator.site)
        return list(rows)
