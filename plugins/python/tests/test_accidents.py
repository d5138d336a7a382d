"""An exception, a crash, a hang and an interrupt."""

import ctypes
import os
import signal
import subprocess
import sys
import time

import pytest
from support import Walk, assert_blames, fails

import scrutineer

SEED = 13


def with_accident(accident):
    class Unlucky(Walk):
        def reset(self, *, seed=None, options=None):
            self.is_unlucky = seed == SEED
            return super().reset(seed=seed)

        def stride(self, action):
            if self.is_unlucky and self.steps == 3:
                accident()
            return super().stride(action)

    return Unlucky


def raises():
    return {}["key"]  # Blamed


def crashes():
    ctypes.string_at(0)  # Blamed


def hangs_with_the_lock_of_the_interpreter():
    ctypes.PyDLL(None).sleep(1_000)  # Blamed


def exits():
    sys.exit(3)  # Blamed


@pytest.mark.parametrize(
    ("accident", "kind", "words"),
    [
        (raises, "failed", "KeyError: 'key'"),
        (exits, "failed", "SystemExit: 3"),
        (crashes, "crashed", "SIGSEGV"),
        (hangs_with_the_lock_of_the_interpreter, "timed_out", "it hangs"),
    ],
)
def test_an_accident_has_its_seed_its_line_and_its_traceback(accident, kind, words):
    timeout = 5 if kind == "timed_out" else 60
    report = scrutineer.check_env(with_accident(accident), timeout=timeout, no_shrink=True)
    result = fails(report, "construct", words)
    assert (result.kind, result.at.seed) == (kind, SEED)
    assert_blames(result, accident)
    assert "in stride" in result.message


def test_after_one_hang_no_other_check_waits_for_it():
    def hangs(seed):
        while seed == 40:
            pass
        return seed

    report = scrutineer.check_generator(hangs, timeout=3)
    assert [(result.kind, result.at.seed) for result in report.failures] == [("timed_out", 40)]


def test_an_env_that_cannot_be_made_is_a_finding():
    def make():
        return Walk(size=3)  # Blamed

    assert_blames(fails(scrutineer.check_env(make), "construct", "TypeError"), make)


def is_running(process):
    try:
        with open(f"/proc/{process}/stat") as file:
            return file.read().split()[2] != "Z"
    except OSError:
        return False


def test_an_interrupt_ends_the_run_and_its_workers(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    program = f"""
import os, signal, time, scrutineer
# A shell starts a background job with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
def waits(seed):
    with open({str(pipe)!r}, "w") as file:
        file.write(f"{{os.getpid()}}\\n")
    time.sleep(1000)
scrutineer.check_generator(waits, only="construct", timeout=1000)
"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as caller:
        worker = int(pipe.read_text())
        caller.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in caller.communicate()[1]
    while is_running(worker):
        time.sleep(0.05)
