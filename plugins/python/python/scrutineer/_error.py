"""The error of the kit itself."""


class Error(Exception):
    """The kit could not run, as with a bad option. A fault of the subject is in the report."""
