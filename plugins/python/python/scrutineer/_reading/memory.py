"""Measures the memory that Python and NumPy hold."""

import gc
import tracemalloc

from .blame import Site, likeliest

_FRAMES = 6


class Meter:
    """Traces allocations until it is closed."""

    def __init__(self) -> None:
        tracemalloc.start(_FRAMES)

    def read(self) -> int:
        """The bytes that were allocated since the start, and are still in use."""
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    def culprit(self) -> Site | None:
        """The line whose allocations hold the most."""
        largest = tracemalloc.take_snapshot().statistics("traceback")[0]
        return likeliest(
            Site(frame.filename, frame.lineno) for frame in reversed(largest.traceback)
        )

    def close(self) -> None:
        """Stops tracing."""
        tracemalloc.stop()
