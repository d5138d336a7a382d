"""The processes that do the kit's work: the one that leads a run, its workers and its tasks."""

import faulthandler
import os
import signal
import sys

from . import _native, _recipe
from ._error import Error

#: The status of a run that could not be made, whose cause is then in its file of errors.
COULD_NOT_RUN = 2
ERROR_FILE = "error"


def command() -> list[str]:
    """The command that calls `main` in a new process, with this same copy of the package."""
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # A module in the working folder must not take the place of one of the kit's.
    path = f"sys.path[:] = [*filter(None, sys.path), {root!r}]"
    return [sys.executable, "-c", f"import sys; {path}; from scrutineer._child import main; main()"]


def prepare() -> None:
    """Teaches the kit in this process to run Python code."""
    # The kit's own code does not stop for `KeyboardInterrupt`.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    invariants = _recipe.Recipe.of_this_run().invariants if _recipe.exists() else []
    _native.install(command(), invariants)


def main() -> None:
    """Serves as a worker or a task if this process was started as one, and else leads a run."""
    faulthandler.enable(all_threads=False)
    # NumPy's idle threads would spin for a third of the time that a short-lived worker takes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    prepare()
    _native.serve()
    folder = sys.argv[1]
    try:
        _native.run(sys.stdin.read())
    except Error as error:
        with open(os.path.join(folder, ERROR_FILE), "w", encoding="utf-8") as file:
            file.write(str(error))
        sys.exit(COULD_NOT_RUN)
