"""Regenerates finished envs' tracks in NumPy arrays or, with --cuda, in a PyTorch graph.

cargo build --release -p scrutineer-track --example tracks
python train.py target/release/examples/libtracks.so [--cuda]
"""

import sys
from ctypes import CDLL, c_bool, c_char_p, c_int32, c_uint64, c_void_p
from typing import Any

ENVS = 64
TYPES = {"Bool": "bool", "F32": "float32", "I32": "int32", "U32": "int32"}

library = CDLL(sys.argv[1])


def function(name: str, result: type | None, *arguments: type) -> Any:
    """Returns the library's `tracks_<name>`, which raises where it would return null or false."""

    def require(value: Any, *_: Any) -> Any:
        if result and not value:
            raise RuntimeError(error().decode())
        return value

    found = getattr(library, f"tracks_{name}")
    found.restype = result
    found.argtypes = arguments
    found.errcheck = require
    return found


error = function("error", c_char_p)
create = function("create", c_void_p, c_int32, c_uint64, c_uint64)
describe = function("fields", c_char_p, c_void_p)
bind = function("bind", c_bool, c_void_p, c_void_p, c_uint64)
regenerate = function("regenerate", c_bool, c_void_p, c_void_p)
destroy = function("destroy", None, c_void_p)

on_gpu = "--cuda" in sys.argv
if on_gpu:
    import torch as xp

    placement = {"device": "cuda"}
else:
    import numpy as xp

    placement = {}


def address(array: Any) -> Any:
    return array.data_ptr() if on_gpu else array.ctypes.data


tracks = create(0 if on_gpu else -1, ENVS, 0)
fields = {}
for line in describe(tracks).decode().splitlines():
    name, kind, *axes = line.split()
    shape = (ENVS, *map(int, axes))
    fields[name] = xp.zeros(shape, dtype=getattr(xp, TYPES[kind]), **placement)
done = xp.zeros(ENVS, dtype=xp.bool, **placement)
if on_gpu:
    xp.cuda.synchronize()
addresses = (c_uint64 * len(fields))(*map(address, fields.values()))
bind(tracks, addresses, address(done))

if on_gpu:
    graph = xp.cuda.CUDAGraph()
    with xp.cuda.graph(graph):
        regenerate(tracks, xp.cuda.current_stream().cuda_stream)

for step in range(4):
    done[:] = xp.arange(ENVS, **placement) % 4 == step
    # Adding 0 makes a copy in both NumPy and PyTorch.
    before = fields["length"] + 0
    if on_gpu:
        graph.replay()
    else:
        regenerate(tracks, None)
    assert ((fields["length"] != before) == done).all(), "exactly the finished envs get new tracks"
print(f"{int(fields['valid'].sum())} of {ENVS} tracks are valid after 4 regenerations")
destroy(tracks)
