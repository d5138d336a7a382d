"""The results of a run."""

import html
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from . import _native
from ._options import FilePath

_FRAME_HEIGHT = 520


@dataclass(frozen=True)
class Location:
    """Where a finding is, as far as that is known."""

    env: int | None = None
    seed: int | None = None
    step: int | None = None
    channel: str | None = None
    element: list[int] | str | None = None
    kernel: str | None = None
    buffer: str | None = None
    input: str | None = None
    replay: str | None = None
    file: str | None = None
    line: int | None = None
    function: str | None = None
    access: dict[str, Any] | None = None
    definition: dict[str, Any] | None = None


@dataclass(frozen=True)
class Result:
    """What one check gave. Its fields are those of a result in the JSON report."""

    subject: str
    check: str
    device: str
    status: Literal["pass", "fail", "error", "skip", "xfail"]
    message: str = ""
    kind: str | None = None
    at: Location = Location()
    source: str | None = None
    details: dict[str, int] = field(default_factory=dict)
    caused_by: str | None = None
    rule: str | None = None
    cure: str | None = None
    repeat: str | None = None
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        """Whether it is neither a failure nor an error."""
        return self.status not in ("fail", "error")

    def __str__(self) -> str:
        advice = {"rule": self.rule, "cure": self.cure, "repeat": self.repeat}
        lines = [f"{self.status} {self.check}: {self.message}"]
        lines += [f"  {name}: {text}" for name, text in advice.items() if text]
        return "\n".join(lines)


def _known(kind: type[Any], given: dict[str, Any]) -> dict[str, Any]:
    return {part.name: given[part.name] for part in fields(kind) if part.name in given}


def _result_of(given: dict[str, Any]) -> Result:
    known = _known(Result, given)
    known["at"] = Location(**_known(Location, given.get("at", {})))
    return Result(**known)


class Report:
    """The results of a run. It prints as a table, and shows as a page in a notebook."""

    def __init__(self, native: _native.Report) -> None:
        self._native = native
        #: Every result, in the order of the table.
        self.results: list[Result] = list(map(_result_of, json.loads(native.json())["results"]))

    @classmethod
    def open(cls, path: FilePath) -> "Report":
        """Reads a JSON report."""
        return cls(_native.Report(os.fspath(path)))

    @property
    def ok(self) -> bool:
        """Whether every check held."""
        return self._native.is_ok()

    @property
    def failures(self) -> list[Result]:
        """The results that are failures or errors."""
        return [result for result in self.results if not result.ok]

    @property
    def causes(self) -> list[Result]:
        """The failures and errors that follow from no other."""
        return [self.results[index] for index in self._native.causes()]

    def table(self, *, verbose: bool = False) -> str:
        """The report as it prints. With `verbose`, every result has a row."""
        return self._native.table(verbose)

    def assert_ok(self) -> None:
        """Raises an `AssertionError` that shows the report, unless every check held."""
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(f"the subject does not conform\n{self}")

    def save(self, path: FilePath) -> None:
        """Writes the report in the format that the extension names, such as `.json` or `.html`."""
        self._native.save(os.fspath(path))

    def __getitem__(self, check: str) -> Result:
        """The first result of the check with this name."""
        for result in self.results:
            if result.check == check:
                return result
        raise KeyError(check)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __bool__(self) -> bool:
        # Without this, `assert report` would hold whatever the report says.
        return self.ok

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's.
        page = html.escape(self._native.html())
        style = f"width:100%;height:{_FRAME_HEIGHT}px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
