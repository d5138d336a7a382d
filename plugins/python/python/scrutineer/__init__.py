"""A conformance kit for RL environments and seeded generators.

def test_env():
    scrutineer.check_env(lambda: gymnasium.make("CartPole-v1")).assert_ok()
"""

from ._each_check import each_check
from ._error import Error
from ._kit import Kit
from ._options import Options
from ._report import Location, Report, Result
from ._step import Step

_DEFAULT = Kit()
check = _DEFAULT.check
check_env = _DEFAULT.check_env
check_generator = _DEFAULT.check_generator
check_library = _DEFAULT.check_library
check_parallel_env = _DEFAULT.check_parallel_env
check_vector_env = _DEFAULT.check_vector_env
record = _DEFAULT.record
soak = _DEFAULT.soak

__all__ = [
    "Error",
    "Kit",
    "Location",
    "Options",
    "Report",
    "Result",
    "Step",
    "check",
    "check_env",
    "check_generator",
    "check_library",
    "check_parallel_env",
    "check_vector_env",
    "each_check",
    "record",
    "soak",
]
