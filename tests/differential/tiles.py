"""A kernel of Hopper's that works on a tile of shared memory, and on a tensor in global memory."""

import ctypes
import random
import struct
from ctypes import c_uint32, c_uint64
from dataclasses import dataclass

from .forms import Tolerance, expand

THREADS = 128
# By CUtensorMapDataType.
TENSOR_TYPES = expand("{u8,u16,u32,s32,u64,s64,f16,f32,f64,bf16,f32ftz,tf32,tf32ftz}")
SWIZZLES = [0, 32, 64, 128]

# `base` and `bar` are the shared addresses of the tile and of an mbarrier that expects one arrival.
# `tensor` starts with the same bytes as the tile. `mine` is the thread's part of the results.
PROLOGUE = """
.reg .b16 h<2>; .reg .b32 t<8>, r<128>, thread, rank, base, bar, at, tries; .reg .pred p<4>, first;
.reg .b64 w<4>, tensor, out, mine, map;
.shared .align 1024 .b8 tile[{size}]; .shared .align 8 .b64 barrier;
mov.u32 thread, %tid.x; mov.u32 rank, %cluster_ctarank; setp.eq.u32 first, thread, 0;
mov.u32 base, tile; mov.u32 bar, barrier;
ld.param.u64 tensor, [tensor_parameter]; ld.param.u64 out, [out_parameter];
mov.u64 map, map_parameter; cvta.param.u64 map, map;
mov.u32 t0, %ctaid.y; mov.u32 t1, %nctaid.x; mov.u32 t2, %ctaid.x; mad.lo.u32 t0, t0, t1, t2;
mad.wide.u32 out, t0, {stride}, out; mad.wide.u32 mine, thread, {each}, out;
add.u64 mine, mine, {size};
ld.param.u64 w1, [in_parameter]; shl.b32 at, thread, 4;
fill: cvt.u64.u32 w0, at; add.u64 w0, w0, w1; ld.global.v4.b32 {{t0, t1, t2, t3}}, [w0];
add.u32 t0, t0, rank; add.u32 t4, base, at; st.shared.v4.b32 [t4], {{t0, t1, t2, t3}};
add.u32 at, at, 2048; setp.lt.u32 p0, at, {size}; @p0 bra fill;
@first mbarrier.init.shared.b64 [bar], 1;
fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
"""
EPILOGUE = """
barrier.cluster.arrive; barrier.cluster.wait; shl.b32 at, thread, 4;
save: add.u32 t4, base, at; ld.shared.v4.b32 {{t0, t1, t2, t3}}, [t4];
cvt.u64.u32 w0, at; add.u64 w0, w0, out; st.global.v4.b32 [w0], {{t0, t1, t2, t3}};
add.u32 at, at, 2048; setp.lt.u32 p0, at, {size}; @p0 bra save;
"""
# It gives up in the end, so that a wrong count cannot hang a card.
WAIT = """
mov.u32 tries, 0;
wait: mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 p0, [bar], 0;
add.u32 tries, tries, 1;
setp.lt.and.u32 p1, tries, 200000, !p0; @p1 bra wait;
selp.u32 t0, 1, 0, p0; st.global.u32 [mine], t0;
"""


def noise(size):
    return random.Random(size).randbytes(size)


def pack_e4m3(number):
    (bits,) = struct.unpack("<H", struct.pack("<e", abs(number) / 256))
    return bytes([(number < 0) << 7 | bits >> 7])


def numbers(kind, size, choices):
    """Bytes of a type's values, each drawn from `choices`."""
    draw = random.Random(size).choice
    pack = {
        "f16": lambda x: struct.pack("<e", x),
        "bf16": lambda x: struct.pack("<f", x)[2:],
        "f32": lambda x: struct.pack("<f", x),
        "f64": lambda x: struct.pack("<d", x),
        "e5m2": lambda x: struct.pack("<e", x)[1:],
        "e4m3": pack_e4m3,
    }[kind]
    patterns = [pack(x) for x in choices]
    return b"".join(draw(patterns) for _ in range(size // len(patterns[0])))


@dataclass
class TensorMap:
    kind: str
    sizes: tuple
    strides: tuple
    box: tuple
    steps: tuple = (1, 1, 1, 1, 1)
    swizzle: int = 0
    fills_with_nan: bool = False

    def encode(self, device, address):
        room = ctypes.create_string_buffer(192)
        encoded = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 64)
        wide, narrow = c_uint64 * 5, c_uint32 * 5
        device.call(
            "cuTensorMapEncodeTiled", encoded, TENSOR_TYPES.index(self.kind), len(self.sizes),
            address, wide(*self.sizes), wide(*self.strides), narrow(*self.box), narrow(*self.steps),
            0, SWIZZLES.index(self.swizzle), 0, int(self.fills_with_nan),
        )  # fmt: skip
        return encoded


@dataclass
class Tile:
    """The results are each block's tile and `each` bytes a thread, and then the tensor."""

    name: str
    body: str
    data: bytes = noise(8192)
    map: TensorMap | None = None
    each: int = 16
    cluster: tuple = (1, 1, 1)
    grid: tuple | None = None
    tolerance: Tolerance | None = None
    declarations = ""
    header = ".version 8.7\n.target sm_90a\n.address_size 64\n"

    def stride(self):
        return len(self.data) + THREADS * self.each

    def kernel(self, name):
        sizes = {"size": len(self.data), "each": self.each, "stride": self.stride()}
        pointers = ", ".join(f".param .u64 {n}_parameter" for n in ("out", "tensor", "in"))
        cluster = ".reqnctapercluster {}, {}, {}".format(*self.cluster)
        return "\n".join([
            f".entry {name}({pointers}, .param .align 64 .b8 map_parameter[128])",
            cluster if self.cluster != (1, 1, 1) else "",
            "{", PROLOGUE.format(**sizes), self.body, EPILOGUE.format(**sizes), "ret;", "}",
        ])  # fmt: skip

    def run(self, device, function):
        grid = self.grid or self.cluster
        size = self.stride() * grid[0] * grid[1]
        out, tensor = device.upload(bytes(size)), device.upload(self.data)
        encoded = self.map.encode(device, tensor) if self.map else (ctypes.c_char * 128)()
        device.launch(
            function, grid, (THREADS, 1, 1), [out, tensor, device.constant(self.data), encoded]
        )
        data = device.download(out, size) + device.download(tensor, len(self.data))
        device.call("cuMemFree_v2", out)
        device.call("cuMemFree_v2", tensor)
        return data[len(self.data) : size] if self.tolerance else data

    def numbers(self, data):
        return [value for (value,) in struct.iter_unpack("<f", data)]
