"""wgmma. Its operands are small multiples of a half, so that no order of adding them rounds."""

from .forms import Tolerance, registers
from .tiles import Tile, noise, numbers

SIZE = 40960
EXACT = [0, 0.5, -0.5, 1, -1, 1.5, 2, -2]
DEPTHS = {"f16": 16, "bf16": 16, "tf32": 8, "e4m3": 32, "e5m2": 32, "s8": 32, "u8": 32, "b1": 256}


def descriptor(register, start, leading, stride, swizzle=0, base_offset=0):
    mode = {0: 0, 128: 1, 64: 2, 32: 3}[swizzle]
    bits = leading >> 4 << 16 | stride >> 4 << 32 | base_offset << 49 | mode << 62
    return f"""add.u32 t0, base, {start}; bfe.u32 t0, t0, 4, 14; cvt.u64.u32 {register}, t0;
        or.b64 {register}, {register}, {bits:#x};"""


def product(
    label,
    types,
    width=24,
    a=(0, 128, 256),
    b=(8192, 128, 256),
    flags="1, 1, 1",
    transposes="0, 0",
    data=None,
    **options,
):
    """`a` is None where it is in registers. The product is made twice."""
    total, factor = types.replace("satfinite.", "").split(".")[:2]
    count = width // (4 if total == "f16" else 2)
    start = {
        "f32": "cvt.rn.f32.u32 t1, thread;",
        "f16": "mov.b32 t1, 0x3c004000;",
        "s32": "mad.lo.u32 t1, thread, 0x2000001, 0x7fffff00;",
    }[total]
    body = start + "".join(f"mov.b32 r{i}, t1;" for i in range(count)) + descriptor("w3", *b)
    body += (
        descriptor("w2", *a)
        if a
        else "mad.lo.u32 t0, thread, 16, base; ld.shared.v4.b32 {t4, t5, t6, t7}, [t0];"
    )
    scale, signs = flags.split(", ", 1)
    tail = "" if total == "s32" else f", {signs}"
    if DEPTHS[factor] == 16:
        tail += f", {transposes if a else transposes[-1]}"
    name = f"wgmma.mma_async.sync.aligned.m64n{width}k{DEPTHS[factor]}.{types}"
    operands = f"{registers('r', count)}, {'w2' if a else registers('t', 4, 4)}, w3"
    body += f"""setp.ne.u32 p2, {scale}, 0; wgmma.fence.sync.aligned;
        {name} {operands}, p2{tail}; {name} {operands}, 1{tail};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    body += "".join(f"st.global.b32 [mine+{4 * i}], r{i};" for i in range(count))
    if not data:
        data = (
            noise(SIZE) if total == "s32" else numbers(factor.replace("tf32", "f32"), SIZE, EXACT)
        )
    return Tile(f"wgmma {types} {label}", body, data, each=4 * count, **options)


def cases():
    same = [
        "f32.f16.f16",
        "f16.f16.f16",
        "f32.bf16.bf16",
        "f32.tf32.tf32",
        "f32.e4m3.e4m3",
        "f16.e4m3.e4m3",
        "f32.e5m2.e5m2",
    ]
    integers = ["s32.s8.s8", "s32.u8.s8", "s32.s8.u8", "satfinite.s32.u8.u8", "s32.b1.b1.and.popc"]
    for types in same + integers:
        yield product("from shared memory", types)
        yield product("from registers", types, a=None)
        yield product("without the old sums", types, flags="0, 1, 1")
    for types in ("f32.e4m3.e5m2", "f32.e5m2.e4m3"):
        yield product("of mixed types", types, data=numbers("e5m2", SIZE, [0, 1, -1, 2, 0.5]))
    half = same[0]
    for signs in ("-1, 1", "1, -1", "-1, -1"):
        yield product(f"with signs {signs}", half, flags=f"1, {signs}")
    for width in (8, 64, 136, 256):
        yield product(f"{width} wide", half, width)
    for span in (0, 32, 64, 128):
        layout = (1024, 2048, span) if span else (1024, 128, 0)
        for transposes in ("0, 0", "1, 0", "0, 1", "1, 1"):
            yield product(
                f"with swizzle {span} and transposes {transposes}",
                half,
                96,
                (0, *layout),
                (16384, *layout),
                transposes=transposes,
            )
        yield product(
            f"from registers with swizzle {span}, transposed",
            half,
            96,
            None,
            (16384, *layout),
            transposes="0, 1",
        )
        yield product(f"with swizzle {span}", "f32.tf32.tf32", 32, (0, *layout), (16384, *layout))
    for span in (32, 64, 128):
        for start, base_offset in ((32, 0), (384, 0), (384, 3), (0, 5)):
            layout = (16, 1024, span, base_offset)
            yield product(
                f"with swizzle {span} from byte {start} and base offset {base_offset}",
                half,
                16,
                (start, *layout),
                (16384 + start, *layout),
            )
    inexact = [0.1 * i - 1.73 for i in range(37)]
    for types, kind in ((half, "f16"), ("f32.bf16.bf16", "bf16"), ("f32.tf32.tf32", "f32")):
        yield product(
            "with rounding",
            types,
            8,
            data=numbers(kind, SIZE, inexact),
            tolerance=Tolerance(1e-6, 1e-5),
        )
    special = numbers("f16", SIZE, [1, -1, 0, 2] * 20 + [float("inf"), float("nan")])
    yield product("with infinities", half, data=special)
    yield product(
        "with subnormals",
        half,
        flags="0, 1, 1",
        data=numbers("f16", SIZE, [2**-24, -(2**-20), 0, -0.0]),
    )
