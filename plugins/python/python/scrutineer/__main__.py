"""The `scrutineer` command."""

import sys

from . import _child, _native


def main() -> int:
    """Runs the command that this process's arguments give."""
    _child.prepare()
    return _native.main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
