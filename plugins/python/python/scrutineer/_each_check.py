"""Makes a test of pytest's for each check."""

from collections.abc import Callable
from typing import Any

from typing_extensions import Unpack

from . import _native
from ._kit import Kit
from ._options import Options
from ._report import Report

#: The test that fails for any result which has no test of its own, such as a failure to load.
_THE_REST = "rest"


def each_check(
    check: Callable[..., Report], target: Callable[..., Any], **options: Unpack[Options]
) -> Callable[..., None]:
    """A test with a case for each check. All the cases share one run.

    test_cart = scrutineer.each_check(scrutineer.check_env, make_cart)
    """
    import pytest

    names = _native.check_names(check.__name__ != "check_generator")
    names += list(options.get("invariants", ()))
    reports: list[Report] = []

    def test(name: str, scrutineer_kit: Kit) -> None:
        __tracebackhide__ = True
        if not reports:
            reports.append(getattr(scrutineer_kit, check.__name__)(target, **options))
        results = [
            result
            for result in reports[0]
            if result.check == name or (name == _THE_REST and result.check not in names)
        ]
        if failures := [result for result in results if not result.ok]:
            pytest.fail("\n".join(map(str, failures)), pytrace=False)
        if not results:
            pytest.skip("the run does not have this check")
        if results[0].status == "skip":
            pytest.skip(results[0].message)
        if results[0].status == "xfail":
            pytest.xfail(results[0].message)

    return pytest.mark.parametrize("name", [*names, _THE_REST])(test)
