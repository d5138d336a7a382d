"""Pickles functions and classes that no module holds, such as a lambda in a notebook."""

import io
import marshal
from types import CodeType
from typing import Any

import cloudpickle

#: Later versions give other bytes for equal code, by how often its parts are referred to.
_MARSHAL_VERSION = 2


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would drop the name of the file, which a finding needs.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value, _MARSHAL_VERSION),)
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    """What `pickle.loads` reads in another process of the same interpreter."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
