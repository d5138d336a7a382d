"""Options, reports, the command, the plugin for pytest and the manual."""

import html
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import pytest
from support import Walk, fails, passes

import scrutineer

ROOT = Path(__file__).parents[3]


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def shouts(seed):
    raise ValueError("<b>bold</b>")


def test_a_report_is_data_a_table_a_page_and_a_file(tmp_path):
    report = scrutineer.check_generator(shouts, no_shrink=True)
    assert not report.ok
    assert not report
    assert [result.check for result in report.failures] == ["construct"]
    with pytest.raises(AssertionError, match="FAIL construct"):
        report.assert_ok()
    page = html.unescape(report._repr_html_())
    assert "&lt;b&gt;bold" in page
    assert "<b>bold" not in page

    report.save(tmp_path / "report.xml")
    report.save(tmp_path / "report.json")
    assert "<testsuite" in (tmp_path / "report.xml").read_text()
    assert scrutineer.Report.open(tmp_path / "report.json").results == report.results
    (tmp_path / "notes.json").write_text("[]")
    with pytest.raises(scrutineer.Error):
        report.save(tmp_path / "notes.json")


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("make", "options", "error", "words"),
    [
        (Walk(), {}, TypeError, "pass what makes one"),
        (Walk, {"onl": "construct"}, TypeError, "did you mean `only`"),
        (Walk, {"only": "env.bound"}, scrutineer.Error, "env.bounds"),
        (Walk, {"envs": -1}, TypeError, "`envs` must be a whole number"),
        (Walk, {"envs": 1}, scrutineer.Error, "envs"),
        (Walk, {"invariants": [len]}, TypeError, "a dict of functions"),
        (Walk, {"seed_bits": 65}, ValueError, "from 1 to 64"),
        (lambda lock=LOCK: Walk(), {}, scrutineer.Error, "cannot be sent to a worker"),
    ],
)
def test_bad_usage_names_its_cause(make, options, error, words):
    with pytest.raises(error, match=words):
        scrutineer.check_env(make, **options)


def test_a_kit_keeps_options_and_a_failure_may_be_expected():
    kit = scrutineer.Kit(only="diversity", expect_failure={"diversity": "one level"})
    report = kit.check_generator(lambda seed: [1.0] * 20)
    assert report.ok
    assert report["diversity"].status == "xfail"


def test_an_env_that_only_the_caller_has_registered_is_known():
    gym.register("Walk-v0", Walk)
    report = scrutineer.check(lambda: gym.make("Walk-v0"), only="construct")
    passes(report, "construct")
    assert report["construct"].subject == "Walk-v0"


def test_the_command_takes_an_id_or_a_function(tmp_path):
    def check(*arguments):
        return python(tmp_path, "-m", "scrutineer", "check", *arguments, "--only", "construct")

    ran = check("gym:FrozenLake-v1", "--format", "json")
    assert [result["status"] for result in json.loads(ran.stdout)["results"]] == ["pass"]
    (tmp_path / "levels.py").write_text("def broken(seed):\n    return 1 / 0\n")
    for target in ("levels:broken", "levels.py:broken"):
        ran = check(target, "--no-shrink")
        assert ran.returncode == 1
        assert f"scrutineer check {target} --only construct" in ran.stdout
    assert "levels.py:2" in check("levels:broken", "--in-process").stdout
    ran = check("levels:absent")
    assert (ran.returncode, "no attribute 'absent'" in ran.stderr) == (2, True)


def test_a_library_gets_every_probe(tmp_path):
    def compiled(name):
        library = tmp_path / f"{name}.so"
        source = ROOT / "plugins/defects/c/cases" / f"{name}.c"
        flags = ["-g", "-shared", "-fPIC", f"-I{ROOT}/plugins/sdk/include"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        return library

    report = scrutineer.check_library(compiled("heap-write-one-past-the-end"), only="memory.bounds")
    assert fails(report, "memory.bounds").at.file.endswith("heap-write-one-past-the-end.c")
    report = scrutineer.check_library(compiled("smooth-random-walk"))
    passes(report, "hot_path.heap", "hot_path.blocking", "determinism.sources", "memory.leaks")
    assert "narrowed" not in repr(report)


@pytest.mark.parametrize("import_mode", ["prepend", "importlib"])
def test_pytest_gets_a_fixture_and_a_test_for_each_check(tmp_path, import_mode):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_levels.py").write_text(
        """
import random, scrutineer

def level(seed):
    random.seed(seed)
    return [random.random() for _ in range(20)]

test_level = scrutineer.each_check(scrutineer.check_generator, level, no_shrink=True)

def test_fixture(scrutineer_kit):
    assert "--quick" in repr(scrutineer_kit.check_generator(level, only="construct"))
"""
    )
    flags = ["-v", "--scrutineer-quick", f"--import-mode={import_mode}"]
    printed = python(tmp_path, "-m", "pytest", *flags).stdout
    assert "test_level[process.state] FAILED" in printed
    assert "test_level[determinism] PASSED" in printed
    assert "test_fixture PASSED" in printed
    assert " 1 failed" in printed


@pytest.mark.slow
def test_the_examples_of_the_manual_run(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (tmp_path / "test_manual.py").write_text("\n".join(blocks))
    ran = python(tmp_path, "-m", "pytest")
    assert ran.returncode == 0, ran.stdout
