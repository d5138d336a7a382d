"""Regenerates finished envs' tracks in NumPy arrays or, with --cuda, in a PyTorch graph.

cargo build --release -p scrutineer-track --example tracks
python train.py target/release/examples/libtracks.so [--cuda]
"""

import sys
from ctypes import CDLL, c_bool, c_char_p, c_int32, c_uint64, c_void_p

ENVS = 64
TYPES = {"Bool": "bool", "F32": "float32", "I32": "int32", "U32": "int32"}

library = CDLL(sys.argv[1])


def function(name, result, *arguments):
    def require(value, *_):
        if result and not value:
            raise RuntimeError(error().decode())
        return value

    found = getattr(library, f"tracks_{name}")
    found.restype, found.argtypes, found.errcheck = result, arguments, require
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

    where, address = {"device": "cuda"}, xp.Tensor.data_ptr
else:
    import numpy as xp

    where, address = {}, lambda array: array.ctypes.data

tracks, fields = create(0 if on_gpu else -1, ENVS, 0), {}
for name, kind, *shape in map(str.split, describe(tracks).decode().splitlines()):
    fields[name] = xp.zeros((ENVS, *map(int, shape)), dtype=getattr(xp, TYPES[kind]), **where)
done = xp.zeros(ENVS, dtype=xp.bool, **where)
if on_gpu:
    xp.cuda.synchronize()
bind(tracks, (c_uint64 * len(fields))(*map(address, fields.values())), address(done))

if on_gpu:
    graph = xp.cuda.CUDAGraph()
    with xp.cuda.graph(graph):
        regenerate(tracks, xp.cuda.current_stream().cuda_stream)
replay = graph.replay if on_gpu else lambda: regenerate(tracks, None)

for step in range(4):
    done[:] = xp.arange(ENVS, **where) % 4 == step
    before = fields["length"] + 0
    replay()
    assert ((fields["length"] != before) == done).all(), "exactly the finished envs get new tracks"
print(f"{int(fields['valid'].sum())} of {ENVS} tracks are valid after 4 regenerations")
destroy(tracks)
