"""Says what went wrong in the user's code, and at which line."""

import inspect
import os
import re
import sysconfig
import traceback
from collections.abc import Iterable
from typing import NamedTuple

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARY_FOLDERS = (
    _OWN_FOLDER,
    "<frozen",
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
)
_DUMPED_CALL = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_MAX_FRAMES = 8
_MAX_LETTERS = 80


class Site(NamedTuple):
    """A line of source code."""

    file: str
    line: int


class Complaint(NamedTuple):
    """A broken rule, and the check that is about it."""

    check: str
    message: str
    site: Site | None
    channel: str | None = None
    #: Whether the fault is that a seed does not reach the random generator.
    loses_seed: bool = False


class BreachError(Exception):
    """A broken rule after which nothing more can be read."""

    def __init__(self, message: str, site: Site | None) -> None:
        super().__init__(message)
        self.site = site


def is_of_user(file: str) -> bool:
    """Whether a file is neither Python's own nor an installed package's."""
    # A compiled module names its source by a path that leads nowhere.
    return not file.startswith(_LIBRARY_FOLDERS) and not file.endswith((".pyx", ".pxd"))


def likeliest(sites: Iterable[Site]) -> Site | None:
    """The first of some lines that is the user's, or else the first that is not the kit's."""
    foreign = [site for site in sites if not site.file.startswith(_OWN_FOLDER)]
    of_user = [site for site in foreign if is_of_user(site.file)]
    return next(iter(of_user or foreign), None)


def site_of(function: object) -> Site | None:
    """Where a function, a method or a callable object is defined."""
    function = getattr(function, "func", function)
    if callable(function):
        function = inspect.unwrap(function)
    code = getattr(function, "__code__", None)
    return Site(code.co_filename, code.co_firstlineno) if code else None


def describe(error: BaseException) -> tuple[str, Site | None]:
    """The text of an exception with its traceback, and the line to blame."""
    if isinstance(error, BreachError):
        return str(error), error.site
    frames = traceback.extract_tb(error.__traceback__)
    shown = [frame for frame in frames if not frame.filename.startswith(_OWN_FOLDER)]
    text = "".join(traceback.format_exception_only(error)).strip()
    return text + _traceback(shown), _site_among(shown)


def read_dump(stderr: str) -> tuple[str, Site | None] | None:
    """The calls that `faulthandler` wrote as a process ended, and the line to blame."""
    _, found, dump = stderr.rpartition("(most recent call first):")
    calls = [
        traceback.FrameSummary(file, int(line), name)
        for file, line, name in _DUMPED_CALL.findall(dump)
        if not file.startswith(_OWN_FOLDER) and file != "<string>"
    ]
    if not found or not calls:
        return None
    calls.reverse()
    return _traceback(calls).lstrip(), _site_among(calls)


def _traceback(calls: list[traceback.FrameSummary]) -> str:
    # The wrappers that led to the user's code say nothing of the fault.
    first = next((index for index, call in enumerate(calls) if is_of_user(call.filename)), 0)
    lines = traceback.format_list(calls[first:][-_MAX_FRAMES:])
    return "\nTraceback (most recent call last):\n" + "".join(lines).rstrip() if calls else ""


def _site_among(calls: list[traceback.FrameSummary]) -> Site | None:
    return likeliest(Site(call.filename, call.lineno or 0) for call in reversed(calls))


def show(value: object) -> str:
    """A value in a few words, for a message."""
    shape = getattr(value, "shape", None)
    if shape and hasattr(value, "__array__"):
        return f"an array of {getattr(value, 'dtype', None)} with the shape {tuple(shape)}"
    text = " ".join(repr(value).split())
    return text if len(text) <= _MAX_LETTERS else text[:_MAX_LETTERS] + "..."
